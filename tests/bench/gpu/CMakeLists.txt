add_library(bench_gpu STATIC gpu.c matmul.c)
target_link_libraries(bench_gpu PUBLIC bench_common CUDA::cudart_static CUDA::cublasLt)
