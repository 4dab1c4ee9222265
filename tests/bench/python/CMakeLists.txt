add_executable(gemmd-bench-call call.c)
target_link_libraries(gemmd-bench-call PRIVATE gemmd_client)
