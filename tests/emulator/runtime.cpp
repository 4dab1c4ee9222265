/* The CUDA runtime and driver, for one small Hopper GPU whose memory is the host's. All work is
 * done as it is enqueued, so streams and events have nothing to do. */
#include <cstdlib>
#include <cuda_runtime_api.h>
#include <map>
#include <string>
#include <sys/mman.h>

#include "tests/emulator/tma.hpp"

extern "C" {
#include "daemon/device/cuda/fault.h"
}

namespace
{

constexpr int MULTIPROCESSORS = 12;
constexpr size_t MEMORY_BYTES = size_t(4) << 30;

template <typename Value, typename Given> cudaError_t give(Value *to, Given value)
{
    *to = Value(value);
    return cudaSuccess;
}

/* Pages that are not mapped fault, as a GPU's do. */
CUresult map_pages(CUdeviceptr *start, size_t size_bytes, int access)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (*start ? MAP_FIXED : 0);
    void *pages = mmap(reinterpret_cast<void *>(*start), size_bytes, access, flags, -1, 0);
    *start = CUdeviceptr(pages);
    return pages == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult reserve(CUdeviceptr *start, size_t size_bytes, size_t align_bytes, CUdeviceptr, uint64_t)
{
    *start = 0;
    const CUresult result = map_pages(start, size_bytes + 2 * align_bytes, PROT_NONE);
    *start = (*start + align_bytes) / align_bytes * align_bytes;
    return result;
}

CUresult unreserve(CUdeviceptr start, size_t size_bytes)
{
    return CUresult(munmap(reinterpret_cast<void *>(start), size_bytes));
}

CUresult map(CUdeviceptr start, size_t size_bytes, size_t, uint64_t, uint64_t)
{
    return map_pages(&start, size_bytes, PROT_READ | PROT_WRITE);
}

CUresult unmap(CUdeviceptr start, size_t size_bytes)
{
    return map_pages(&start, size_bytes, PROT_NONE);
}

CUresult write_value(CUstream, CUdeviceptr to, uint32_t value, unsigned)
{
    __atomic_store_n(reinterpret_cast<uint32_t *>(to), value, __ATOMIC_RELEASE);
    return CUDA_SUCCESS;
}

template <typename Function> struct idle;
template <typename... Arguments> struct idle<CUresult(Arguments...)> {
    static CUresult call(Arguments...)
    {
        return CUDA_SUCCESS;
    }
};

#define IDLE(name)                                                                                 \
    {                                                                                              \
#name, reinterpret_cast < void *>(idle <decltype(name)>::call)                             \
    }
#define DOES(name, function)                                                                       \
    {                                                                                              \
#name, reinterpret_cast < void *>(function)                                                \
    }
const std::map<std::string, void *> driver = {
    IDLE(cuMemCreate),
    IDLE(cuMemRelease),
    IDLE(cuMemSetAccess),
    DOES(cuMemAddressReserve, reserve),
    DOES(cuMemAddressFree, unreserve),
    DOES(cuMemMap, map),
    DOES(cuMemUnmap, unmap),
    DOES(cuStreamWriteValue32, write_value),
    DOES(cuTensorMapEncodeTiled, emulator::encode_map),
};

} // namespace

// clang-format off
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaGetDevice(int *device) { return give(device, 0); }
cudaError_t cudaGetDeviceCount(int *count) { return give(count, 1); }
cudaError_t cudaDriverGetVersion(int *version) { return give(version, CUDART_VERSION); }
const char *cudaGetErrorName(cudaError_t) { return "an error"; }
const char *cudaGetErrorString(cudaError_t) { return "the emulator refuses it"; }
cudaError_t cuda_fault_launch(cudaStream_t, device_fault) { return cudaErrorLaunchFailure; }

cudaError_t cudaDeviceGetStreamPriorityRange(int *low, int *high) { return give(low, *high = 0); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned, int) { return give(stream, nullptr); }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) { return give(event, nullptr); }
cudaError_t cudaEventDestroy(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) { return give(free, *total = MEMORY_BYTES); }
cudaError_t cudaMallocHost(void **data, size_t size_bytes) { return cudaMalloc(data, size_bytes); }
cudaError_t cudaHostAlloc(void **data, size_t size_bytes, unsigned) { return cudaMalloc(data, size_bytes); }
cudaError_t cudaFreeHost(void *data) { return cudaFree(data); }
cudaError_t cudaHostRegister(void *, size_t, unsigned) { return cudaSuccess; }
cudaError_t cudaHostUnregister(void *) { return cudaSuccess; }
cudaError_t cudaHostGetDevicePointer(void **seen, void *data, unsigned) { return give(seen, data); }
// clang-format on

cudaError_t cudaMalloc(void **data, size_t size_bytes)
{
    return posix_memalign(data, 256, size_bytes) ? cudaErrorMemoryAllocation : cudaSuccess;
}

cudaError_t cudaFree(void *data)
{
    free(data);
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int)
{
    *properties = {};
    strcpy(properties->name, "Emulated Hopper");
    properties->major = 9;
    properties->multiProcessorCount = MULTIPROCESSORS;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveClusters(int *count, const void *,
                                           const cudaLaunchConfig_t *config)
{
    return give(count, MULTIPROCESSORS / config->attrs->val.clusterDim.x);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned,
                                             unsigned long long,
                                             cudaDriverEntryPointQueryResult *found)
{
    *function = driver.at(name);
    return give(found, cudaDriverEntryPointSuccess);
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t size_bytes, cudaStream_t)
{
    memset(to, value, size_bytes);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size_bytes, cudaMemcpyKind,
                            cudaStream_t)
{
    memcpy(to, from, size_bytes);
    return cudaSuccess;
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t line_bytes, size_t lines, cudaMemcpyKind, cudaStream_t)
{
    for (size_t i = 0; i < lines; i++)
        memcpy(static_cast<char *>(to) + i * to_pitch,
               static_cast<const char *>(from) + i * from_pitch, line_bytes);
    return cudaSuccess;
}

cudaError_t cudaMemcpyBatchAsync(void *const *to, const void *const *from,
                                 const size_t *sizes_bytes, size_t count, cudaMemcpyAttributes *,
                                 size_t *, size_t, cudaStream_t)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to[i], from[i], sizes_bytes[i]);
    return cudaSuccess;
}
