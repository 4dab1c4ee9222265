/* The CUDA runtime, and the driver's encoder of tensor maps. Device memory is host memory. */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/kernels/dispatch/mock.h"

struct CUevent_st {
    int grids_before;
};

static cudaError_t outcome(void)
{
    return mock_fails() ? cudaErrorUnknown : cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorInvalidValue ? "invalid argument" : "the mock's failure";
}

cudaError_t cudaGetDevice(int *device)
{
    *device = 0;
    return outcome();
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    (void)device;
    prop->multiProcessorCount = MOCK_MULTIPROCESSORS;
    prop->major = mock.capability / 10;
    prop->minor = mock.capability % 10;
    return outcome();
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    if (mock_fails() || posix_memalign(devPtr, 256, size) != 0)
        return cudaErrorMemoryAllocation;
    mock.resources++;
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    return cudaMalloc(ptr, size);
}

cudaError_t cudaFree(void *devPtr)
{
    mock_advance(mock.grid_count);
    mock.resources -= devPtr != NULL;
    free(devPtr);
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *ptr)
{
    return cudaFree(ptr);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    (void)stream;
    memset(devPtr, value, count);
    return outcome();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    (void)flags;
    const cudaError_t result = cudaMalloc((void **)event, sizeof **event);
    if (result == cudaSuccess)
        (*event)->grids_before = 0;
    return result;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return cudaFree(event);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    (void)stream;
    event->grids_before = mock.grid_count;
    return outcome();
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    mock.waits++;
    mock_advance(event->grids_before);
    return outcome();
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    (void)stream;
    mock_advance(mock.grid_count);
    return outcome();
}

/* The limits that cuda.h gives for cuTensorMapEncodeTiled, with the 128-byte swizzle. */
static bool is_allowed(const struct mock_map *map)
{
    bool allowed = map->base % 16 == 0 && map->box[0] * map->strides_bytes[0] <= 128;
    for (uint32_t i = 0; i < map->rank; i++)
        allowed = allowed && map->extents[i] > 0 && map->extents[i] <= UINT64_C(1) << 32 &&
                  map->box[i] > 0 && map->box[i] <= 256 &&
                  (i == 0 || map->strides_bytes[i] % 16 == 0) &&
                  map->strides_bytes[i] < UINT64_C(1) << 40;
    return allowed;
}

static CUresult encode(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank, void *base,
                       const cuuint64_t *extents, const cuuint64_t *strides_bytes,
                       const cuuint32_t *box, const cuuint32_t *steps,
                       CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                       CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    (void)promotion;
    const uint64_t size = type == CU_TENSOR_MAP_DATA_TYPE_UINT8    ? 1
                          : type == CU_TENSOR_MAP_DATA_TYPE_UINT16 ? 2
                                                                   : 4;
    struct mock_map map = {.base = (uintptr_t)base,
                           .extents = {1, 1, 1, 1},
                           .rank = rank,
                           .tf32 = type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32};
    bool usual = interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
                 swizzle == CU_TENSOR_MAP_SWIZZLE_128B && fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
    for (cuuint32_t i = 0; i < rank; i++) {
        map.extents[i] = extents[i];
        map.strides_bytes[i] = i == 0 ? size : strides_bytes[i - 1];
        map.box[i] = box[i];
        usual = usual && steps[i] == 1;
    }
    mock.encodings++;
    memset(out, 0xff, sizeof *out);
    if (mock_fails() || (uintptr_t)out % 64 != 0 || !usual || !is_allowed(&map))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(out, &map, sizeof map);
    return CUDA_SUCCESS;
}

uint64_t mock_map_address(const struct mock_map *map, int64_t x, int64_t y, int64_t z, int64_t w)
{
    const int64_t at[] = {x, y, z, w};
    uint64_t address = map->base;
    for (int i = 0; i < 4; i++) {
        if ((uint64_t)at[i] >= map->extents[i])
            return 0;
        address += (uint64_t)at[i] * map->strides_bytes[i];
    }
    return address;
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **funcPtr,
                                             unsigned cudaVersion, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *driverStatus)
{
    (void)cudaVersion;
#else
cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **funcPtr, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *driverStatus)
{
#endif
    (void)flags;
    *funcPtr = (void *)encode;
    *driverStatus = strcmp(symbol, "cuTensorMapEncodeTiled") == 0
                        ? cudaDriverEntryPointSuccess
                        : cudaDriverEntryPointSymbolNotFound;
    return outcome();
}
