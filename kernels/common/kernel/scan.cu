/* One warp places one group, by looking at all the sizes. That is quadratic, but needs no barrier
 * and no sort, and the most groups that a problem may have take some tens of microseconds. */
#include <algorithm>

#include "kernels/common/kernel/start.cuh"

extern "C" {
#include "kernels/common/kernel/helpers.h"
#include "kernels/common/tile.h"
}

namespace
{

constexpr int WARPS = 8, GRID_ITEMS = 16;

struct scan_parameters {
    scan_item items[GRID_ITEMS];
};

__device__ int64_t size_of(const scan_item &item, int group)
{
    if (!item.sizes)
        return item.length;
    return item.wide ? static_cast<const int64_t *>(item.sizes)[group * item.stride]
                     : static_cast<const int32_t *>(item.sizes)[group * item.stride];
}

/* A size that is bad in itself counts as just too long, so that no sum overflows. */
__device__ int64_t bounded(const scan_item &item, int64_t size)
{
    return size < 0 || size > item.length ? item.length + int64_t(1) : size;
}

__device__ int64_t warp_sum(int64_t value)
{
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

/* What the other groups mean for one group. */
struct standing {
    int64_t start, total;
    int64_t ahead; /* Ragged M: strips before it. Ragged K: groups that run before it. */
};

__device__ standing survey(const scan_item &item, int group, int64_t size)
{
    standing mine = {};
#pragma unroll 4
    for (int other = threadIdx.x % 32; other < item.groups; other += 32) {
        const int64_t its = bounded(item, size_of(item, other));
        mine.total += its;
        mine.start += other < group ? its : 0;
        if (item.ragged_k)
            mine.ahead += its > size || (its == size && other < group);
        else if (other < group)
            mine.ahead += tile_cover(int32_t(its), item.tile_rows);
    }
    return {warp_sum(mine.start), warp_sum(mine.total), warp_sum(mine.ahead)};
}

__global__ void scan(const __grid_constant__ scan_parameters parameters)
{
    const scan_item &item = parameters.items[blockIdx.y];
    const int group = blockIdx.x * WARPS + threadIdx.x / 32;
    grid_wait();
    if (group >= item.groups + !item.ragged_k)
        return;

    const int64_t given = group < item.groups ? size_of(item, group) : 0;
    const int64_t size = bounded(item, given);
    const standing found = survey(item, group, size);
    if (threadIdx.x % 32 != 0)
        return;

    if (found.total > item.length) {
        if (found.start <= item.length && found.start + size > item.length)
            *item.fault = {1, group, given};
        item.stretches[group] = {group, 0, 0, 0};
    } else if (item.ragged_k) {
        item.stretches[found.ahead] = {group, item.lead + int32_t(found.start), int32_t(size), 0};
    } else {
        const int32_t rows = int32_t(group < item.groups ? size : item.length - found.total);
        item.stretches[group] = {group, int32_t(found.start), rows,
                                 int32_t(found.ahead) + tile_cover(rows, item.tile_rows)};
    }
}

} // namespace

int scan_load(void)
{
    return kernel_load(scan);
}

int scan_start(helper_stream on, const scan_item *items, int32_t count)
{
    cudaError_t result = cudaSuccess;
    for (int first = 0; first < count && result == cudaSuccess; first += GRID_ITEMS) {
        scan_parameters parameters = {};
        const int taken = std::min(count - first, GRID_ITEMS);
        int most_groups = 0;
        for (int i = 0; i < taken; i++) {
            parameters.items[i] = items[first + i];
            most_groups = std::max(most_groups, parameters.items[i].groups);
        }
        const dim3 blocks(most_groups / WARPS + 1, taken);
        result = kernel_start(scan, {blocks, WARPS * 32, 0, 1, on.early}, on.stream, parameters);
    }
    return result;
}
