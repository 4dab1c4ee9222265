/* The second half of split-K. A thread adds the splits of a few neighbouring elements, first to
 * last, so the order never depends on which block finished when. */
#include <algorithm>

#include "kernels/common/epilogue.cuh"
#include "kernels/common/launch.cuh"

extern "C" {
#include "kernels/common/helpers.h"
}

namespace
{

constexpr int THREADS = 128, LAUNCH_TASKS = 10;
constexpr int LOADS_IN_FLIGHT = 16;

struct reduce_request {
    task tasks[LAUNCH_TASKS];
};

template <typename Sum> struct alignas(16) word {
    static constexpr int length = 16 / sizeof(Sum);
    Sum sums[length];
};

template <typename Sum> __host__ __device__ int words_in_row(const task &task)
{
    return tile_cover(task.n, word<Sum>::length);
}

template <typename Sum>
__device__ __forceinline__ word<Sum> add_splits(const Sum *first, int64_t stride, int splits)
{
    word<Sum> total = {};
    for (int done = 0; done < splits; done += LOADS_IN_FLIGHT) {
        word<Sum> parts[LOADS_IN_FLIGHT];
        epilogue::for_each<LOADS_IN_FLIGHT>([&](int i) {
            if (done + i < splits)
                parts[i] = *reinterpret_cast<const word<Sum> *>(first + (done + i) * stride);
        });
        epilogue::for_each<LOADS_IN_FLIGHT>([&](int i) {
            if (done + i < splits)
                epilogue::for_each<word<Sum>::length>(
                    [&](int j) { total.sums[j] = epilogue::add(total.sums[j], parts[i].sums[j]); });
        });
    }
    return total;
}

template <typename Sum> __device__ void reduce_word(const task &task, int index)
{
    const int row = index / words_in_row<Sum>(task);
    const int col = index % words_in_row<Sum>(task) * word<Sum>::length;
    const int splits = tile_cover(task.k, task.split_depth);
    const Sum *first = static_cast<const Sum *>(task.a.data) + row * task.a.row_stride + col;
    tile whole = {};
    whole.depth = task.k;

    /* The first pass has no elements. It fetches the code and the task while the product runs. */
    launch_next();
#pragma unroll 1
    for (int pass = 0; pass < 2; pass++) {
        const bool real = pass == 1 && row < task.m;
        if (pass == 1)
            launch_wait();
        word<Sum> total = add_splits(first, task.a.group_stride, real ? splits : 0);
        epilogue_run(task, whole, {0, row, col, 0, 1, real ? task.n - col : 0}, total.sums);
    }
}

__global__ __launch_bounds__(THREADS) void reduce(const __grid_constant__ reduce_request request)
{
    const task &task = request.tasks[blockIdx.y];
    const int index = blockIdx.x * THREADS + threadIdx.x;
    if (task.a_type == ELEMENT_F32)
        reduce_word<float>(task, index);
    else if (task.a_type == ELEMENT_INT32)
        reduce_word<int32_t>(task, index);
    else
        reduce_word<double>(task, index);
}

/* The scratch bounds it, far below 2^31. */
int count_words(const task &task)
{
    return task.m *
           (task.a_type == ELEMENT_F64 ? words_in_row<double>(task) : words_in_row<float>(task));
}

} // namespace

int reduce_load(void)
{
    return launch_load(reduce);
}

int reduce_start(helper_stream on, const task *reductions, int32_t count)
{
    cudaError_t result = cudaSuccess;
    for (int first = 0; first < count && result == cudaSuccess; first += LAUNCH_TASKS) {
        reduce_request request = {};
        const int taken = std::min(count - first, LAUNCH_TASKS);
        int most_words = 0;
        for (int i = 0; i < taken; i++) {
            request.tasks[i] = reductions[first + i];
            most_words = std::max(most_words, count_words(request.tasks[i]));
        }
        const dim3 blocks(tile_cover(most_words, THREADS), taken);
        result = launch_kernel(reduce, {blocks, THREADS, 0, 1, on.early}, on.stream, request);
    }
    return result;
}
