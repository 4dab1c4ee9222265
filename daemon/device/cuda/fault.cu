#include <cuda/std/chrono>

extern "C" {
#include "daemon/device/cuda/fault.h"
}

static __global__ void strike(device_fault fault)
{
    using clock = cuda::std::chrono::system_clock;
    if (fault == DEVICE_FAULT_ERROR)
        __trap();
    const auto end = clock::now() + cuda::std::chrono::seconds(20);
    while (clock::now() < end)
        __nanosleep(1000000);
}

cudaError_t cuda_fault_launch(cudaStream_t stream, device_fault fault)
{
    void *arguments[] = {&fault};
    return cudaLaunchKernel(reinterpret_cast<const void *>(strike), dim3(1), dim3(1), arguments, 0,
                            stream);
}
