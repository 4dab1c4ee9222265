#include "tests/unit/start/mock_cuda.h"

#include <stdlib.h>

#include "daemon/device/cuda/gpu.h"
#include "daemon/device/cuda/self_test.h"
#include "daemon/device/device.h"

struct mock_cuda mock_cuda;

cudaError_t cudaGetDeviceCount(int *count)
{
    for (*count = 0; !mock_cuda.count_result && mock_cuda.gpus[*count].name;)
        ++*count;
    return mock_cuda.count_result;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = mock_cuda.driver_version;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    *prop = (struct cudaDeviceProp){.major = mock_cuda.gpus[device].major};
    snprintf(prop->name, sizeof prop->name, "%s", mock_cuda.gpus[device].name);
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device)
{
    mock_cuda.gpus[device].open_count++;
    return mock_cuda.gpus[device].open_result;
}

const char *cudaGetErrorName(cudaError_t error)
{
    static char name[32];
    snprintf(name, sizeof name, "error %d", (int)error);
    return name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return cudaGetErrorName(error);
}

static void destroy(struct device *device)
{
    free(device);
}

static enum status create(const char *model, struct device **device)
{
    static const struct device_ops ops = {.destroy = destroy};
    if (!(*device = calloc(1, sizeof **device)))
        abort();
    (*device)->ops = &ops;
    snprintf((*device)->model, sizeof(*device)->model, "%s", model);
    return STATUS_OK;
}

enum status cpu_device_create(const struct device_options *options, struct device **device,
                              struct error *error)
{
    (void)options, (void)error;
    return create("cpu", device);
}

enum status cuda_device_create(int ordinal, const struct device_options *options,
                               struct device **device, struct error *error)
{
    (void)options;
    if (cuda_gpu_select(ordinal, &(struct cudaDeviceProp){0}, error))
        return error->status;
    return create(mock_cuda.gpus[ordinal].name, device);
}

enum status cuda_self_test(int ordinal, FILE *out, struct error *error)
{
    (void)out;
    return cuda_gpu_select(ordinal, &(struct cudaDeviceProp){0}, error);
}
