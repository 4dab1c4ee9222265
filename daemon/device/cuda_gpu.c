#include "daemon/device/cuda_gpu.h"

#include "daemon/device/device.h"

enum {
    OLDEST_MAJOR = 8
};

enum status cuda_device_count(int *count, struct error *error)
{
    const cudaError_t result = cudaGetDeviceCount(count);
    if (result == cudaSuccess && *count > 0)
        return STATUS_OK;
    *count = 0;
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        return failure(error, STATUS_NOT_FOUND, "this host has no NVIDIA driver");
    if (result == cudaErrorInsufficientDriver)
        return failure(error, STATUS_NOT_FOUND,
                       "the NVIDIA driver supports CUDA %d.%d, but this gemmd needs CUDA %d",
                       driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    return failure(error, STATUS_NOT_FOUND, "CUDA finds no GPU: %s",
                   cudaGetErrorString(result == cudaSuccess ? cudaErrorNoDevice : result));
}

enum status cuda_gpu_select(int ordinal, struct cudaDeviceProp *properties, struct error *error)
{
    int count;
    if (cuda_device_count(&count, error) != STATUS_OK)
        return error->status;
    if (ordinal < 0 || ordinal >= count)
        return failure(error, STATUS_NOT_FOUND,
                       "there is no cuda:%d: this host's GPUs are numbered from 0 to %d", ordinal,
                       count - 1);
    if (cuda_status(cudaGetDeviceProperties(properties, ordinal), "query the GPU", error))
        return error->status;
    if (properties->major < OLDEST_MAJOR)
        return failure(error, STATUS_NOT_FOUND,
                       "cuda:%d (%s) has compute capability %d.%d, but gemmd needs %d.0 or later",
                       ordinal, properties->name, properties->major, properties->minor,
                       OLDEST_MAJOR);
    return cuda_status(cudaSetDevice(ordinal), "open the GPU", error);
}
