/* The route of pass.h. A block hands out the rows for one index of each of its threads. To know
 * where those start, it counts all the indices by group, so that no block waits for another. The
 * order within a group is whatever the threads make it, which changes no bit of a result. */
#include <climits>
#include <cub/block/block_scan.cuh>

#include "kernels/common/kernel/pass.cuh"

extern "C" {
#include "proto/base/limits.h"
}

namespace
{

constexpr int THREADS = 1024;
constexpr int IN_FLIGHT = 8; /* A thread's loads. */
constexpr int GROUPS_EACH = LIMIT_GROUPS / THREADS;
static_assert(GROUPS_EACH * THREADS == LIMIT_GROUPS);

using group_scan = cub::BlockScan<int32_t, THREADS>;

struct shared {
    int32_t counts[LIMIT_GROUPS], first_bad;
    group_scan::TempStorage scan;
};

__device__ bool is_group(const pass &route, int64_t index)
{
    return index >= 0 && index < route.sizes.cols;
}

/* Counts and checks the indices at positions [first, end). */
__device__ void count_indices(const pass &route, int32_t first, int32_t end, shared &room)
{
    static_assert(ROUTE_MOST_INDICES <= 1 << 16, "so a product with this divides exactly");
    const uint32_t cols = uint32_t(route.indices.cols);
    const uint64_t inverse = UINT32_MAX / max(cols, 1u) + uint64_t(1);
    for (first += threadIdx.x; first < end; first += IN_FLIGHT * THREADS) {
        int64_t indices[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            const uint32_t position = min(first + i * THREADS, end - 1);
            const uint32_t row = uint32_t(position * inverse >> 32);
            indices[i] = index_at(route.indices, row, position - row * cols);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT && first + i * THREADS < end; i++) {
            if (indices[i] < route.least || indices[i] > route.most)
                atomicMin(&room.first_bad, first + i * THREADS);
            if (is_group(route, indices[i]))
                atomicAdd(&room.counts[indices[i]], 1);
        }
    }
}

__device__ void note_fault(const pass &route, int32_t position)
{
    const int32_t row = position / route.indices.cols, col = position % route.indices.cols;
    if (!static_cast<volatile index_fault *>(route.fault)->found)
        *route.fault = {true, col, route.first_row + row, index_at(route.indices, row, col)};
}

/* Calls use(i, group) for this thread's groups, which may be past the last. All threads make as
 * many calls. */
template <typename Use> __device__ void for_each_group(const pass &route, Use use)
{
#pragma unroll
    for (int i = 0; i < GROUPS_EACH && i * THREADS < route.sizes.cols; i++)
        use(i, i * THREADS + threadIdx.x);
}

/* Writes the sizes, and leaves this block's first row of each group in its count's place. Gives the
 * sizes' total. */
__device__ int32_t find_first_rows(const pass &route, const int32_t (&taken)[GROUPS_EACH],
                                   shared &room)
{
    int32_t total = 0;
    for_each_group(route, [&](int i, int32_t group) {
        int32_t own[] = {room.counts[group]}, sum;
        if (blockIdx.x == 0 && group < route.sizes.cols)
            element_at<int32_t>(route.sizes, 0, group) = *own;
        group_scan(room.scan).ExclusiveSum(own, own, sum);
        room.counts[group] = total + *own + taken[i];
        total += sum;
        __syncthreads(); /* The scan's memory is free again, and all can see these first rows. */
    });
    return total;
}

__global__ __launch_bounds__(THREADS) void route(const pass route)
{
    __shared__ shared room;
    const int32_t cols = int32_t(route.indices.cols), count = int32_t(route.indices.rows) * cols;
    const int32_t first = blockIdx.x * THREADS, position = first + threadIdx.x;
    const int32_t row = position / max(cols, 1), col = position - row * cols;
    for_each_group(route, [&](int, int32_t group) { room.counts[group] = 0; });
    if (threadIdx.x == 0)
        room.first_bad = INT_MAX;
    __syncthreads(); /* Every thread counts into what all have cleared. */
    grid_wait();

    const int64_t index = position < count ? index_at(route.indices, row, col) : -1;
    int32_t taken[GROUPS_EACH] = {}; /* By the blocks before. */
    if (first > 0) {
        count_indices(route, 0, first, room);
        __syncthreads(); /* Those counts are whole... */
        for_each_group(route, [&](int i, int32_t group) { taken[i] = room.counts[group]; });
        __syncthreads(); /* ...and have been read. */
    }
    count_indices(route, first, count, room);
    __syncthreads(); /* The counts and the first fault are whole. */
    if (position == 0 && room.first_bad != INT_MAX)
        note_fault(route, room.first_bad);
    if (!route.to.data)
        return;

    const int32_t total = find_first_rows(route, taken, room);
    const int32_t place = is_group(route, index) ? atomicAdd(&room.counts[index], 1) : -1;
    if (position < count)
        element_at<int32_t>(route.to, row, col) = place;
    if (place >= 0)
        element_at<int32_t>(route.tokens, place, 0) = row;
    for (int32_t left = total + position; left < route.tokens.rows; left += gridDim.x * THREADS)
        element_at<int32_t>(route.tokens, left, 0) = -1;
}

} // namespace

int route_load(void)
{
    return kernel_load(route);
}

int route_start(helper_stream on, const pass *pass)
{
    const int64_t placed = pass->to.data ? pass->indices.rows * pass->indices.cols : 0;
    const unsigned blocks = unsigned(placed > THREADS ? (placed - 1) / THREADS + 1 : 1);
    return kernel_start(route, {blocks, THREADS, 0, 1, on.early}, on.stream, *pass);
}
