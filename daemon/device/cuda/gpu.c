#include "daemon/device/cuda/gpu.h"

#include <stdio.h>

#include "daemon/device/device.h"

enum {
    OLDEST_MAJOR = 8
};

static const char *advice(cudaError_t result)
{
    switch (result) {
    case cudaErrorSystemNotReady:
        return "; on a host with NVSwitch, start nvidia-fabricmanager";
    case cudaErrorSystemDriverMismatch:
        return "; after an upgrade of the driver, reboot";
    default:
        return "";
    }
}

enum status cuda_device_count(int *count, struct error *error)
{
    const cudaError_t result = cudaGetDeviceCount(count);
    if (result == cudaSuccess && *count > 0)
        return STATUS_OK;
    *count = 0;
    if (result == cudaSuccess || result == cudaErrorNoDevice)
        return failure(error, STATUS_NOT_FOUND, "CUDA finds no GPU");
    if (result != cudaErrorInsufficientDriver && result != cudaErrorStubLibrary)
        return failure(error, STATUS_DEVICE_LOST, "CUDA cannot start: %s (%s)%s",
                       cudaGetErrorString(result), cudaGetErrorName(result), advice(result));

    /* The runtime calls a missing driver an insufficient one too. */
    int driver = 0;
    if (result == cudaErrorStubLibrary || cudaDriverGetVersion(&driver) != cudaSuccess ||
        driver == 0)
        return failure(error, STATUS_NOT_FOUND, "this host has no NVIDIA driver");
    return failure(error, STATUS_DEVICE_LOST,
                   "the NVIDIA driver supports CUDA %d.%d, but this gemmd needs CUDA %d",
                   driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
}

static enum status query(int ordinal, struct cudaDeviceProp *properties, struct error *error)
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
        return failure(error, STATUS_UNSUPPORTED,
                       "cuda:%d (%s) has compute capability %d.%d, but gemmd needs %d.0 or later",
                       ordinal, properties->name, properties->major, properties->minor,
                       OLDEST_MAJOR);
    return STATUS_OK;
}

enum status cuda_device_model(int ordinal, char model[DEVICE_MODEL_BYTES], struct error *error)
{
    struct cudaDeviceProp properties;
    if (query(ordinal, &properties, error))
        return error->status;
    snprintf(model, DEVICE_MODEL_BYTES, "%.*s", DEVICE_MODEL_BYTES - 1, properties.name);
    return STATUS_OK;
}

enum status cuda_gpu_select(int ordinal, struct cudaDeviceProp *properties, struct error *error)
{
    if (query(ordinal, properties, error))
        return error->status;
    return cuda_status(cudaSetDevice(ordinal), "open the GPU", error);
}
