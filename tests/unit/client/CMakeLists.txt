# libgemmd exports none of its insides, so the parts that are tested alone are compiled again.
set(parts api/sized.c memory/clash.c memory/crew.c memory/excerpt.c memory/stream.c)
list(TRANSFORM parts PREPEND ${PROJECT_SOURCE_DIR}/client/lib/)
add_library(test_client_parts STATIC ${parts})
target_link_libraries(test_client_parts PUBLIC gemmd_wire Threads::Threads)

gemmd_add_tests(client test_client_parts test_products gemmd_client Threads::Threads)
