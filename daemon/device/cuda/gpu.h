/* Finding a GPU, and turning the CUDA runtime's results into ours. */
#ifndef DAEMON_DEVICE_CUDA_GPU_H
#define DAEMON_DEVICE_CUDA_GPU_H

#include <cuda_runtime_api.h>

#include "proto/base/error.h"

/* `action` completes "cannot ...". */
static inline enum status cuda_status(cudaError_t result, const char *action, struct error *error)
{
    if (result == cudaSuccess)
        return STATUS_OK;
    const enum status status =
        result == cudaErrorMemoryAllocation ? STATUS_NO_MEMORY : STATUS_DEVICE_LOST;
    return failure(error, status, "cannot %s: %s (%s)", action, cudaGetErrorString(result),
                   cudaGetErrorName(result));
}

/* Makes the GPU current, and fills `properties`. It fails as cuda_device_model does. */
enum status cuda_gpu_select(int ordinal, struct cudaDeviceProp *properties, struct error *error);

#endif
