#include <cstring>

#include "kernels/common/kernel/start.cuh"
#include "kernels/sm90/kernel/shared.cuh"

extern "C" {
#include "kernels/sm90/kernel/start.h"
}

/* They are compiled in several files, so that they build side by side. */
using product_kernel = void (*)(sm90_grid);
extern product_kernel sm90_bf16_kernel, sm90_f16_kernel, sm90_fp8_kernel, sm90_int8_kernel,
    sm90_tf32_kernel, sm90_coded_bf16_kernel, sm90_coded_f16_kernel, sm90_scaled_fp8_kernel,
    sm90_gated_bf16_kernel, sm90_gated_f16_kernel, sm90_gated_coded_bf16_kernel,
    sm90_gated_coded_f16_kernel, sm90_bf16_wide_kernel, sm90_f16_wide_kernel, sm90_slim_bf16_kernel,
    sm90_slim_f16_kernel, sm90_gated_slim_bf16_kernel, sm90_gated_slim_f16_kernel,
    sm90_lean_bf16_kernel, sm90_lean_f16_kernel, sm90_lean_bf16_wide_kernel,
    sm90_lean_f16_wide_kernel;

namespace sm90
{

/* In the order of enum arithmetic. */
static product_kernel *const narrow_kernels[ARITHMETIC_COUNT] = {&sm90_bf16_kernel,
                                                                 &sm90_f16_kernel,
                                                                 &sm90_fp8_kernel,
                                                                 &sm90_int8_kernel,
                                                                 &sm90_tf32_kernel,
                                                                 nullptr,
                                                                 nullptr,
                                                                 &sm90_coded_bf16_kernel,
                                                                 &sm90_coded_f16_kernel,
                                                                 &sm90_scaled_fp8_kernel,
                                                                 &sm90_gated_bf16_kernel,
                                                                 &sm90_gated_f16_kernel,
                                                                 &sm90_gated_coded_bf16_kernel,
                                                                 &sm90_gated_coded_f16_kernel};
static product_kernel *const wide_kernels[] = {&sm90_bf16_wide_kernel, &sm90_f16_wide_kernel};
static product_kernel *const lean_kernels[] = {&sm90_lean_bf16_kernel, &sm90_lean_f16_kernel,
                                               &sm90_lean_bf16_wide_kernel,
                                               &sm90_lean_f16_wide_kernel};
static product_kernel *const slim_kernels[] = {&sm90_slim_bf16_kernel, &sm90_slim_f16_kernel,
                                               &sm90_gated_slim_bf16_kernel,
                                               &sm90_gated_slim_f16_kernel};

static product_kernel find_kernel(enum arithmetic arithmetic, const sm90_grid &grid)
{
    const bool is_wide = grid.cluster.block_cols == SM90_WIDE_COLS;
    if (grid.is_lean)
        return *lean_kernels[2 * is_wide + arithmetic];
    if (!grid.cluster.is_slim)
        return *(is_wide ? wide_kernels : narrow_kernels)[arithmetic];
    return *slim_kernels[arithmetic_is_gated(arithmetic)
                             ? arithmetic - ARITHMETIC_GATED_CODED_BF16 + 2
                             : arithmetic - ARITHMETIC_CODED_BF16];
}

template <size_t Count>
static cudaError_t load(product_kernel *const (&kernels)[Count], bool are_slim)
{
    cudaError_t result = cudaSuccess;
    for (const product_kernel *kernel : kernels) {
        if (kernel && !result)
            result = cudaFuncSetAttribute(*kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          int(shared_bytes_for(are_slim)));
        if (kernel && !result)
            result = cudaFuncSetAttribute(*kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                                          cudaSharedmemCarveoutMaxShared);
    }
    return result;
}

struct box_parameters {
    alignas(64) uint8_t map[SM90_MAP_BYTES];
    uint8_t *out;
};

static __global__ void dump_box(const __grid_constant__ box_parameters parameters)
{
    __shared__ __align__(1024) uint8_t box[SM90_PANEL_BYTES];
    __shared__ uint64_t loaded;
    if (threadIdx.x == 0) {
        barrier_init(address_of(&loaded), 1);
        barrier_publish_init();
        barrier_arrive_expecting(address_of(&loaded), sizeof box);
        tma_load<true, LOAD_PLAIN>(address_of(box), parameters.map, {}, address_of(&loaded), 0);
    }
    __syncthreads();
    barrier_wait(address_of(&loaded), 0);
    for (unsigned i = threadIdx.x; i < sizeof box; i += blockDim.x)
        parameters.out[i] = box[i];
}

} // namespace sm90

int sm90_load(void)
{
    cudaError_t result = sm90::load(sm90::narrow_kernels, false);
    result = result ? result : sm90::load(sm90::wide_kernels, false);
    result = result ? result : sm90::load(sm90::lean_kernels, false);
    return result ? result : sm90::load(sm90::slim_kernels, true);
}

int sm90_count_clusters(int blocks, int *count)
{
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {unsigned(blocks), 1, 1};
    const cudaLaunchConfig_t config = {unsigned(blocks),
                                       3 * sm90::WARPGROUP_THREADS,
                                       sm90::shared_bytes_for(false),
                                       nullptr,
                                       &attribute,
                                       1};
    return cudaOccupancyMaxActiveClusters(count, sm90_bf16_kernel, &config);
}

int sm90_start(enum arithmetic arithmetic, const sm90_grid *grid, int blocks, cudaStream_t stream)
{
    const unsigned threads =
        (1 + SM90_CONSUMERS(grid->cluster.block_cols)) * sm90::WARPGROUP_THREADS;
    const grid_shape shape = {unsigned(blocks), threads,
                              sm90::shared_bytes_for(grid->cluster.is_slim),
                              1u << (grid->cluster.across + grid->cluster.down), true};
    return kernel_start(sm90::find_kernel(arithmetic, *grid), shape, stream, *grid);
}

int sm90_dump_box(const void *map, void *out, cudaStream_t stream)
{
    sm90::box_parameters parameters;
    memcpy(parameters.map, map, sizeof parameters.map);
    parameters.out = static_cast<uint8_t *>(out);
    return kernel_start(sm90::dump_box, {1, 128, 0, 1, false}, stream, parameters);
}
