/* The CUDA runtime, for programs that end at its first error. */
#ifndef TESTS_BENCH_GPU_GPU_H
#define TESTS_BENCH_GPU_GPU_H

#include <cuda_runtime_api.h>

void gpu_require(cudaError_t result, const char *call);

#define GPU(call) gpu_require((call), #call)

/* Device memory that grows as needed, and loses its contents when it does. */
struct gpu_buffer {
    char *data;
    size_t size_bytes;
};

void *gpu_reserve(struct gpu_buffer *buffer, size_t size_bytes);

/* Rounds up so that whatever follows is aligned as a fresh allocation is. */
size_t gpu_aligned(size_t size_bytes);

#endif
