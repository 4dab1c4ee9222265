#include <cstring>

#include "kernels/common/launch.cuh"
#include "kernels/sm90/shared.cuh"

extern "C" {
#include "kernels/sm90/launch.h"
}

/* Each is compiled in a file of its own, so that they build side by side. */
using product_kernel = void (*)(sm90_launch);
extern product_kernel sm90_bf16_kernel, sm90_f16_kernel, sm90_fp8_kernel, sm90_int8_kernel,
    sm90_tf32_kernel, sm90_bf16_wide_kernel, sm90_f16_wide_kernel;

namespace sm90
{

/* By input, and then the wide ones by input. */
static product_kernel *const kernels[] = {
    &sm90_bf16_kernel, &sm90_f16_kernel,       &sm90_fp8_kernel,     &sm90_int8_kernel,
    &sm90_tf32_kernel, &sm90_bf16_wide_kernel, &sm90_f16_wide_kernel};

struct box_request {
    alignas(64) uint8_t map[SM90_MAP_BYTES];
    uint8_t *out;
};

static __global__ void dump_box(const __grid_constant__ box_request request)
{
    __shared__ __align__(1024) uint8_t box[SM90_PANEL_BYTES];
    __shared__ uint64_t loaded;
    if (threadIdx.x == 0) {
        barrier_init(address_of(&loaded), 1);
        barrier_publish_init();
        barrier_arrive_expecting(address_of(&loaded), sizeof box);
        tma_load<true, LOAD_PLAIN>(address_of(box), request.map, {}, address_of(&loaded), 0);
    }
    __syncthreads();
    barrier_wait(address_of(&loaded), 0);
    for (unsigned i = threadIdx.x; i < sizeof box; i += blockDim.x)
        request.out[i] = box[i];
}

} // namespace sm90

int sm90_load(void)
{
    for (const product_kernel *kernel : sm90::kernels) {
        const cudaError_t result = cudaFuncSetAttribute(
            *kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(sm90::shared_memory));
        if (result != cudaSuccess)
            return result;
    }
    return cudaSuccess;
}

int sm90_count_clusters(int blocks, int *count)
{
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {unsigned(blocks), 1, 1};
    const cudaLaunchConfig_t config = {unsigned(blocks),
                                       3 * sm90::WARPGROUP_THREADS,
                                       sizeof(sm90::shared_memory),
                                       nullptr,
                                       &attribute,
                                       1};
    return cudaOccupancyMaxActiveClusters(count, sm90_bf16_kernel, &config);
}

int sm90_start(sm90_input input, const sm90_launch *launch, int blocks, cudaStream_t stream)
{
    const unsigned threads =
        (1 + SM90_CONSUMERS(launch->cluster.block_cols)) * sm90::WARPGROUP_THREADS;
    const int first = launch->cluster.block_cols == SM90_WIDE_COLS ? SM90_INPUT_COUNT : 0;
    const launch_shape shape = {unsigned(blocks), threads, sizeof(sm90::shared_memory),
                                1u << (launch->cluster.across + launch->cluster.down), true};
    return launch_kernel(*sm90::kernels[first + input], shape, stream, *launch);
}

int sm90_dump_box(const void *map, void *out, cudaStream_t stream)
{
    sm90::box_request request;
    memcpy(request.map, map, sizeof request.map);
    request.out = static_cast<uint8_t *>(out);
    return launch_kernel(sm90::dump_box, {1, 128, 0, 1, false}, stream, request);
}
