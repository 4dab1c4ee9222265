# libgemmd exports none of its insides, so the one part that is tested alone is compiled again.
add_library(test_client_stream STATIC ${PROJECT_SOURCE_DIR}/client/lib/stream.c)
target_link_libraries(test_client_stream PUBLIC gemmd_wire)

gemmd_add_tests(client test_client_stream test_products gemmd_client Threads::Threads)
