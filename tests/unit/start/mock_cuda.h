/* A CUDA runtime that says what a test tells it to, and devices that only select their GPU. */
#ifndef TESTS_UNIT_START_MOCK_CUDA_H
#define TESTS_UNIT_START_MOCK_CUDA_H

#include <cuda_runtime_api.h>

struct mock_gpu {
    const char *name; /* NULL after the last. */
    int major;
    cudaError_t open_result;
    int open_count;
};

extern struct mock_cuda {
    cudaError_t count_result;
    int driver_version; /* 0 with no driver. */
    struct mock_gpu gpus[8];
} mock_cuda;

#endif
