file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(gemmd-bench-sharing ${sources} ../kernels/cases.c)
target_link_libraries(gemmd-bench-sharing PRIVATE bench_backends PkgConfig::JANSSON)
add_dependencies(gemmd-bench gemmd-bench-sharing)
