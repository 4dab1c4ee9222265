file(GLOB sources CONFIGURE_DEPENDS *.c *.cu)
add_executable(gemmd-bench-kernels ${sources})
target_link_libraries(gemmd-bench-kernels PRIVATE bench_gpu gemmd_kernels CUDA::cublas)
target_compile_options(gemmd-bench-kernels PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_80,code=[sm_80,compute_80];-gencode=arch=compute_90,code=sm_90>")
configure_file(grouped_mm.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gemmd-bench-grouped-mm.py COPYONLY)
add_dependencies(gemmd-bench gemmd-bench-kernels)
