#include "tests/bench/gpu/gpu.h"

#include "tests/bench/common/process.h"

enum {
    ALIGN_BYTES = 512
};

void gpu_require(cudaError_t result, const char *call)
{
    if (result != cudaSuccess)
        die("%s: %s", call, cudaGetErrorString(result));
}

void *gpu_reserve(struct gpu_buffer *buffer, size_t size_bytes)
{
    if (size_bytes > buffer->size_bytes) {
        GPU(cudaDeviceSynchronize());
        GPU(cudaFree(buffer->data));
        GPU(cudaMalloc((void **)&buffer->data, size_bytes));
        buffer->size_bytes = size_bytes;
    }
    return buffer->data;
}

size_t gpu_aligned(size_t size_bytes)
{
    return (size_bytes + ALIGN_BYTES - 1) / ALIGN_BYTES * ALIGN_BYTES;
}
