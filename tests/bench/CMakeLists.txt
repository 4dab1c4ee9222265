# gemmd-bench only starts the program beside it that holds a suite, so that each suite loads no
# more libraries than it needs.
add_executable(gemmd-bench main.c)

file(GLOB sources CONFIGURE_DEPENDS common/*.c)
add_library(bench_common STATIC ${sources})
target_link_libraries(bench_common PUBLIC gemmd_base)
target_link_libraries(gemmd-bench PRIVATE bench_common)
configure_file(common/mps.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gemmd-bench-mps COPYONLY)
configure_file(all.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gemmd-bench-all COPYONLY)

if(GEMMD_HAVE_CUDA AND TARGET CUDA::cublasLt)
  add_subdirectory(gpu)
  add_subdirectory(kernels)
endif()
add_subdirectory(core)
add_subdirectory(worker)
add_subdirectory(sharing)
add_subdirectory(suites)

add_executable(gemmd-bench-call call.c)
target_link_libraries(gemmd-bench-call PRIVATE gemmd_client)
