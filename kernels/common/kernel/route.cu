/* The route of pass.h. One block counts the indices of each group, turns the counts into first
 * rows, and hands the rows out. The order within a group is whatever the threads make it, which
 * changes no bit of a result. */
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

/* Calls use(position, row, col, index, whether it names a group) for this thread's indices. */
template <typename Use> __device__ void for_each_index(const pass &route, Use use)
{
    const int32_t cols = int32_t(route.indices.cols), count = int32_t(route.indices.rows) * cols;
    for (int32_t first = threadIdx.x; first < count; first += IN_FLIGHT * THREADS) {
        int64_t indices[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (const int32_t position = first + i * THREADS; position < count)
                indices[i] = index_at(route.indices, position / cols, position % cols);
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (const int32_t position = first + i * THREADS; position < count)
                use(position, position / cols, position % cols, indices[i],
                    indices[i] >= 0 && indices[i] < route.sizes.cols);
    }
}

__device__ void note_fault(const pass &route, int32_t position)
{
    const int32_t row = position / route.indices.cols, col = position % route.indices.cols;
    if (!static_cast<volatile index_fault *>(route.fault)->found)
        *route.fault = {true, col, route.first_row + row, index_at(route.indices, row, col)};
}

/* Writes the sizes, and leaves each group's first row in its count's place. Gives their total. */
__device__ int32_t find_first_rows(const pass &route, int32_t *counts)
{
    __shared__ group_scan::TempStorage storage;
    const int first = threadIdx.x * GROUPS_EACH;
    int32_t own[GROUPS_EACH], total;
    for (int i = 0; i < GROUPS_EACH; i++) {
        own[i] = counts[first + i];
        if (first + i < route.sizes.cols)
            element_at<int32_t>(route.sizes, 0, first + i) = own[i];
    }
    group_scan(storage).ExclusiveSum(own, own, total);
    for (int i = 0; i < GROUPS_EACH; i++)
        counts[first + i] = own[i];
    return total;
}

__global__ __launch_bounds__(THREADS) void route(const pass route)
{
    __shared__ int32_t counts[LIMIT_GROUPS], first_bad;
    for (int group = threadIdx.x; group < LIMIT_GROUPS; group += THREADS)
        counts[group] = 0;
    if (threadIdx.x == 0)
        first_bad = INT_MAX;
    grid_wait();
    __syncthreads(); /* Every thread counts into what all have cleared. */

    for_each_index(route, [&](int32_t position, int32_t, int32_t, int64_t index, bool is_group) {
        if (index < route.least || index > route.most)
            atomicMin(&first_bad, position);
        if (is_group)
            atomicAdd(&counts[index], 1);
    });
    __syncthreads(); /* The counts and the first fault are whole. */
    if (threadIdx.x == 0 && first_bad != INT_MAX)
        note_fault(route, first_bad);
    if (!route.to.data)
        return;

    const int32_t total = find_first_rows(route, counts);
    __syncthreads(); /* Every thread takes rows from groups that others have scanned. */
    for_each_index(route, [&](int32_t, int32_t row, int32_t col, int64_t index, bool is_group) {
        const int32_t place = is_group ? atomicAdd(&counts[index], 1) : -1;
        element_at<int32_t>(route.to, row, col) = place;
        if (is_group)
            element_at<int32_t>(route.tokens, place, 0) = row;
    });
    for (int32_t row = total + threadIdx.x; row < route.tokens.rows; row += THREADS)
        element_at<int32_t>(route.tokens, row, 0) = -1;
}

} // namespace

int route_load(void)
{
    return kernel_load(route);
}

int route_start(helper_stream on, const pass *pass)
{
    return kernel_start(route, {1, THREADS, 0, 1, on.early}, on.stream, *pass);
}
