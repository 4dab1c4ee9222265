add_executable(gemmd-bench-core main.c client.c)
target_link_libraries(gemmd-bench-core PRIVATE bench_common gemmd_server test_rig)
target_link_options(gemmd-bench-core PRIVATE ${GEMMD_WHOLE_PROGRAM})
add_dependencies(gemmd-bench gemmd-bench-core)
