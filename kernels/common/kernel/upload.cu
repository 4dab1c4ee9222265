#include "kernels/common/kernel/start.cuh"

extern "C" {
#include "kernels/common/kernel/helpers.h"
}

namespace
{

constexpr unsigned THREADS = 256;

struct upload_parameters {
    uint4 *to;
    const uint4 *from;
    unsigned words;
};

/* It copies without waiting. One block waits after, only to pass the stream's order on. */
__global__ void upload(const upload_parameters parameters)
{
    grid_next();
    const unsigned i = blockIdx.x * THREADS + threadIdx.x;
    if (i < parameters.words)
        parameters.to[i] = __ldcv(parameters.from + i);
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
#endif
    if (blockIdx.x == 0)
        grid_wait();
}

} // namespace

int upload_load(void)
{
    return kernel_load(upload);
}

int upload_start(helper_stream on, void *to, const void *from, size_t size_bytes)
{
    const upload_parameters parameters = {
        static_cast<uint4 *>(to), static_cast<const uint4 *>(from),
        unsigned((size_bytes + sizeof(uint4) - 1) / sizeof(uint4))};
    const unsigned blocks = (parameters.words + THREADS - 1) / THREADS;
    return kernel_start(upload, {blocks, THREADS, 0, 1, on.early}, on.stream, parameters);
}
