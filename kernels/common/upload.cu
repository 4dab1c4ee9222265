#include "kernels/common/launch.cuh"

extern "C" {
#include "kernels/common/helpers.h"
}

namespace
{

constexpr unsigned THREADS = 256;

struct upload_request {
    uint4 *to;
    const uint4 *from;
    unsigned words;
};

/* It copies without waiting. One block waits after, only to pass the stream's order on. */
__global__ void upload(const upload_request request)
{
    launch_next();
    const unsigned i = blockIdx.x * THREADS + threadIdx.x;
    if (i < request.words)
        request.to[i] = __ldcv(request.from + i);
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
#endif
    if (blockIdx.x == 0)
        launch_wait();
}

} // namespace

int upload_load(void)
{
    return launch_load(upload);
}

int upload_start(helper_stream on, void *to, const void *from, size_t size_bytes)
{
    const upload_request request = {static_cast<uint4 *>(to), static_cast<const uint4 *>(from),
                                    unsigned((size_bytes + sizeof(uint4) - 1) / sizeof(uint4))};
    const unsigned blocks = (request.words + THREADS - 1) / THREADS;
    return launch_kernel(upload, {blocks, THREADS, 0, 1, on.early}, on.stream, request);
}
