/* The portable kernel: a block sums one tile, through two stages of shared memory.
 *
 * An Engine does the arithmetic. It has the constants ROWS, COLS, THREADS, BLOCKS (to a
 * multiprocessor) and STAGE_BYTES, the type Sum, and two functions:
 *
 *   sum(task, annex, tile, shared)  adds the tile's range of k, in order, by way of run_stages
 *   for_each_sum(visit)             calls visit(row, col, sum) for each sum of this thread
 */
#ifndef KERNELS_PORTABLE_KERNEL_KERNEL_CUH
#define KERNELS_PORTABLE_KERNEL_KERNEL_CUH

#include "kernels/common/kernel/start.cuh"
#include "kernels/portable/kernel/outbox.cuh"

extern "C" {
#include "kernels/portable/kernel/start.h"
}

namespace portable
{

/* How much of k a stage holds. */
constexpr int STAGE_DEPTH_BYTES = 128;

/* A tile's part of A or B. A line is a row of A or a column of B. */
template <typename Element> struct Panel {
    const Element *data;
    int64_t line_stride, k_stride;
    int lines;

    __device__ static Panel of_a(const task &task, const tile &tile)
    {
        const task_view &a = task.a;
        return {static_cast<const Element *>(a.data) + tile.row * a.row_stride +
                    tile.k_start * a.col_stride,
                a.row_stride, a.col_stride, tile.rows};
    }

    __device__ static Panel of_b(const task &task, const tile &tile)
    {
        const task_view &b = task.b;
        return {static_cast<const Element *>(b.data) + tile_b_offset(&task, &tile) +
                    tile.col * b.col_stride + tile.k_start * b.row_stride,
                b.col_stride, b.row_stride, tile.cols};
    }

    __device__ bool is_k_major() const
    {
        return k_stride == 1;
    }
};

/* Calls step(stage, next, left) for each Depth of k, where `left` is how much of k remains from the
 * stage's start. The caller has begun to fetch the first stage, and each step fetches the next. */
template <int Depth, int StageBytes, typename Step>
__device__ __forceinline__ void run_stages(char *shared, int depth, Step step)
{
#pragma unroll 1
    for (int left = depth, offset = 0; left > 0; left -= Depth, offset = StageBytes - offset) {
        /* All wait until this stage has landed, and until nobody still reads the other. */
        fetch_wait();
        __syncthreads();
        step(shared + offset, shared + (StageBytes - offset), left);
    }
    fetch_wait();
}

template <typename Engine>
constexpr int SHARED_BYTES = 2 * Engine::STAGE_BYTES > sizeof(Outbox<Engine>)
                                 ? 2 * Engine::STAGE_BYTES
                                 : sizeof(Outbox<Engine>);

template <typename Engine, bool Sifts>
__global__ void __launch_bounds__(Engine::THREADS, Engine::BLOCKS)
    multiply(const portable_grid grid)
{
    static_assert(SHARED_BYTES<Engine> <= (99 << 10), "sm_86 and sm_89 have no more");
    char *const shared = reinterpret_cast<char *>(dynamic_shared_memory());

    const int index = tile_task(&grid.table, 0, int32_t(blockIdx.x));
    const task &task = grid.table.tasks[index];
    tile tile;
    if (!tile_locate(&task, int32_t(blockIdx.x) - task.first_tile, &tile))
        return;

    Outbox<Engine>::prefetch_carry(task, tile);
    Engine engine = {};
    if (tile.depth > 0)
        engine.sum(task, grid.annexes + index, tile, shared);

    auto &outbox = *reinterpret_cast<Outbox<Engine> *>(shared);
#pragma unroll 1
    for (int top = 0; top < Engine::ROWS && top < tile.rows; top += outbox.ROWS) {
        __syncthreads(); /* Writers wait for the readers of the stages, or of the first half. */
        engine.for_each_sum([&](int row, int col, typename Engine::Sum sum) {
            if (outbox.ROWS == Engine::ROWS || row / outbox.ROWS == top / outbox.ROWS)
                outbox.sums[row - top][col] = sum;
        });
        __syncthreads(); /* Senders wait for the writers. */
        outbox.template send<Sifts>(task, tile, top);
    }
}

} // namespace portable

#endif
