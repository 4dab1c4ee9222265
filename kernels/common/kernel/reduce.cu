/* The second half of split-K. A thread adds the splits of a word of neighbouring elements, first to
 * last, so the order never depends on which block finished when. */
#include <algorithm>

#include "kernels/common/kernel/epilogue.cuh"
#include "kernels/common/kernel/start.cuh"

extern "C" {
#include "kernels/common/kernel/helpers.h"
}

namespace
{

constexpr int THREADS = 128, GRID_TASKS = 10;
constexpr int LOADS_IN_FLIGHT = 16;

/* A lone task, at a fixed place in short parameters, is done most of a microsecond sooner. */
template <int Room> struct reduce_parameters {
    task tasks[Room];
};

template <typename Sum> struct alignas(8) word {
    static constexpr int length = 8 / sizeof(Sum);
    Sum sums[length];
};

template <typename Sum> __host__ __device__ int words_in_row(const task &task)
{
    return tile_cover(task.n, word<Sum>::length);
}

/* A load past the last split repeats it, since a predicate for each would hold the others up. */
template <typename Sum>
__device__ __forceinline__ word<Sum> add_splits(const Sum *first, int64_t stride, int splits)
{
    word<Sum> total = {};
    for (int done = 0; done < splits; done += LOADS_IN_FLIGHT) {
        word<Sum> parts[LOADS_IN_FLIGHT];
        epilogue::for_each<LOADS_IN_FLIGHT>([&](int i) {
            parts[i] =
                *reinterpret_cast<const word<Sum> *>(first + min(done + i, splits - 1) * stride);
        });
        epilogue::for_each<LOADS_IN_FLIGHT>([&](int i) {
            if (done + i < splits)
                epilogue::for_each<word<Sum>::length>(
                    [&](int j) { total.sums[j] = epilogue::add(total.sums[j], parts[i].sums[j]); });
        });
    }
    return total;
}

template <typename Sum, bool Plain> __device__ void reduce_word(const task &task, int index)
{
    const int row = index / words_in_row<Sum>(task);
    const int col = index % words_in_row<Sum>(task) * word<Sum>::length;
    const int splits = tile_cover(task.k, task.split_depth);
    const Sum *first = static_cast<const Sum *>(task.a.data) + row * task.a.row_stride + col;
    tile whole = {};
    whole.depth = task.k;

    /* The first pass has no elements. It fetches the code and the task while the product runs. */
    grid_next();
#pragma unroll 1
    for (int pass = 0; pass < 2; pass++) {
        const bool real = pass == 1 && row < task.m;
        if (pass == 1)
            grid_wait();
        word<Sum> total = add_splits(first, task.a.group_stride, real ? splits : 0);
        const element_run run = {0, row, col, 0, 1, real ? task.n - col : 0};
        if constexpr (Plain)
            epilogue::store(task, run, total.sums);
        else
            epilogue_run(task, whole, run, total.sums);
    }
}

/* The bounds let it have the registers for all its loads at once. */
template <int Room>
__global__ void __launch_bounds__(THREADS, 1)
    reduce(const __grid_constant__ reduce_parameters<Room> parameters)
{
    const task &task = parameters.tasks[Room == 1 ? 0 : blockIdx.y];
    const int index = blockIdx.x * THREADS + threadIdx.x;
    if (task.a_type == ELEMENT_F32 && task_is_plain(&task))
        reduce_word<float, true>(task, index);
    else if (task.a_type == ELEMENT_F32)
        reduce_word<float, false>(task, index);
    else if (task.a_type == ELEMENT_INT32)
        reduce_word<int32_t, false>(task, index);
    else
        reduce_word<double, false>(task, index);
}

/* The scratch bounds it, far below 2^31. */
int count_words(const task &task)
{
    return task.m *
           (task.a_type == ELEMENT_F64 ? words_in_row<double>(task) : words_in_row<float>(task));
}

template <int Room> cudaError_t start(helper_stream on, const task *reductions, int count)
{
    reduce_parameters<Room> parameters = {};
    int most_words = 0;
    for (int i = 0; i < count; i++) {
        parameters.tasks[i] = reductions[i];
        most_words = std::max(most_words, count_words(reductions[i]));
    }
    const dim3 blocks(tile_cover(most_words, THREADS), count);
    return kernel_start(reduce<Room>, {blocks, THREADS, 0, 1, on.early}, on.stream, parameters);
}

} // namespace

int reduce_load(void)
{
    const cudaError_t result = kernel_load(reduce<1>);
    return result != cudaSuccess ? result : kernel_load(reduce<GRID_TASKS>);
}

int reduce_start(helper_stream on, const task *reductions, int32_t count)
{
    if (count == 1)
        return start<1>(on, reductions, 1);
    cudaError_t result = cudaSuccess;
    for (int first = 0; first < count && result == cudaSuccess; first += GRID_TASKS)
        result = start<GRID_TASKS>(on, reductions + first, std::min(count - first, GRID_TASKS));
    return result;
}
