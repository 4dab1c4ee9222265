/* One warp places one group, by looking at all the sizes. That is quadratic, but needs no barrier
 * and no sort, and the most groups that a problem may have take some tens of microseconds. */
#include <algorithm>

#include "kernels/common/launch.cuh"

extern "C" {
#include "kernels/common/helpers.h"
#include "kernels/tile.h"
}

namespace
{

constexpr int WARPS = 8, LAUNCH_JOBS = 16;

struct scan_request {
    scan_job jobs[LAUNCH_JOBS];
};

__device__ int64_t size_of(const scan_job &job, int group)
{
    return job.wide ? static_cast<const int64_t *>(job.sizes)[group * job.stride]
                    : static_cast<const int32_t *>(job.sizes)[group * job.stride];
}

/* A size that is bad in itself counts as just too long, so that no sum overflows. */
__device__ int64_t bounded(const scan_job &job, int64_t size)
{
    return size < 0 || size > job.length ? job.length + int64_t(1) : size;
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

__device__ standing survey(const scan_job &job, int group, int64_t size)
{
    standing mine = {};
#pragma unroll 4
    for (int other = threadIdx.x % 32; other < job.groups; other += 32) {
        const int64_t its = bounded(job, size_of(job, other));
        mine.total += its;
        mine.start += other < group ? its : 0;
        if (job.ragged_k)
            mine.ahead += its > size || (its == size && other < group);
        else if (other < group)
            mine.ahead += tile_cover(int32_t(its), job.tile_rows);
    }
    return {warp_sum(mine.start), warp_sum(mine.total), warp_sum(mine.ahead)};
}

__global__ void scan(const __grid_constant__ scan_request request)
{
    const scan_job &job = request.jobs[blockIdx.y];
    const int group = blockIdx.x * WARPS + threadIdx.x / 32;
    launch_wait();
    if (group >= job.groups + !job.ragged_k)
        return;

    const int64_t given = group < job.groups ? size_of(job, group) : 0;
    const int64_t size = bounded(job, given);
    const standing found = survey(job, group, size);
    if (threadIdx.x % 32 != 0)
        return;

    if (found.total > job.length) {
        if (found.start <= job.length && found.start + size > job.length)
            *job.fault = {1, group, given};
        job.segments[group] = {group, 0, 0, 0};
    } else if (job.ragged_k) {
        job.segments[found.ahead] = {group, int32_t(found.start), int32_t(size), 0};
    } else {
        const int32_t rows = int32_t(group < job.groups ? size : job.length - found.total);
        job.segments[group] = {group, int32_t(found.start), rows,
                               int32_t(found.ahead) + tile_cover(rows, job.tile_rows)};
    }
}

} // namespace

int scan_load(void)
{
    return launch_load(scan);
}

int scan_start(helper_stream on, const scan_job *jobs, int32_t count)
{
    cudaError_t result = cudaSuccess;
    for (int first = 0; first < count && result == cudaSuccess; first += LAUNCH_JOBS) {
        scan_request request = {};
        const int taken = std::min(count - first, LAUNCH_JOBS);
        int most_groups = 0;
        for (int i = 0; i < taken; i++) {
            request.jobs[i] = jobs[first + i];
            most_groups = std::max(most_groups, request.jobs[i].groups);
        }
        const dim3 blocks(most_groups / WARPS + 1, taken);
        result = launch_kernel(scan, {blocks, WARPS * 32, 0, 1, on.early}, on.stream, request);
    }
    return result;
}
