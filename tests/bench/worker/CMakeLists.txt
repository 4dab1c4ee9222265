# The client processes of the sharing suite: one closed loop, over each way of getting a product.
add_library(bench_worker STATIC load.c values.c worker.c)
target_link_libraries(bench_worker PUBLIC bench_common)

add_library(bench_backends STATIC connection.c through_gemmd.c through_zeromq.c)
target_link_libraries(bench_backends PUBLIC bench_worker gemmd_client gemmd_wire)

if(TARGET bench_gpu)
  add_executable(gemmd-bench-cublas through_cublas.c)
  target_link_libraries(gemmd-bench-cublas PRIVATE bench_worker bench_gpu)
  add_dependencies(gemmd-bench gemmd-bench-cublas)
endif()
