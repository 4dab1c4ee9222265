/* Sums pass through shared memory on their way out, so that the epilogue's code is not repeated for
 * each register, and its stores are coalesced in either layout of D. */
#ifndef KERNELS_PORTABLE_KERNEL_OUTBOX_CUH
#define KERNELS_PORTABLE_KERNEL_OUTBOX_CUH

#include "kernels/common/kernel/epilogue.cuh"
#include "kernels/portable/kernel/ptx.cuh"

namespace portable
{

template <typename Engine> struct Outbox {
    using Sum = typename Engine::Sum;

    /* A large tile of doubles goes in two halves. */
    static constexpr int COLS = Engine::COLS;
    static constexpr int ROWS = Engine::ROWS * COLS * sizeof(Sum) > (64 << 10) ? Engine::ROWS / 2
                                                                               : Engine::ROWS;
    static constexpr int SHORT_RUN = 4, LONG_RUN = 16;

    Sum sums[ROWS][COLS + 1];

    /* All blocks reach their epilogues at about the same time, and would queue for memory. */
    __device__ __forceinline__ static void prefetch_carry(const task &task, const tile &tile)
    {
        constexpr int LINE = 128 / sizeof(Sum), ROW_LINES = COLS / LINE;
        if (!task.carry.data || task.carry.col_stride != 1)
            return;
#pragma unroll 1
        for (int index = threadIdx.x; index < tile.rows * ROW_LINES; index += Engine::THREADS)
            if (const int col = index % ROW_LINES * LINE; col < tile.cols)
                prefetch_line(static_cast<const Sum *>(task.carry.data) + tile.col + col +
                              (tile.row + index / ROW_LINES) * task.carry.row_stride);
    }

    /* Lanes go along D's shorter step, and runs across it. */
    template <int Run>
    __device__ __forceinline__ void send_runs(const task &task, const tile &tile, int top) const
    {
        const int down = llabs(task.d.col_stride) <= llabs(task.d.row_stride), right = !down;
        const int rows = min(tile.rows - top, ROWS);
#pragma unroll 1
        for (unsigned index = threadIdx.x; index < ROWS * COLS / Run; index += Engine::THREADS) {
            const int row = down ? index / COLS * Run : index % ROWS;
            const int col = down ? index % COLS : index / ROWS * Run;
            if (row >= rows || col >= tile.cols)
                continue;
            Sum run_sums[Run];
#pragma unroll
            for (int i = 0; i < Run; i++)
                run_sums[i] = sums[row + i * down][col + i * right];
            const int count = min(down ? rows - row : tile.cols - col, Run);
            epilogue_run(task, tile,
                         {tile.group, tile.row + top + row, tile.col + col, down, right, count},
                         run_sums);
        }
    }

    /* A run is a patch's part of a column, so half a warp has a patch. */
    __device__ __forceinline__ void sift(const task &task, const tile &tile) const
    {
        static_assert(ROWS == Engine::ROWS && ROWS * COLS / SIEVE_ROWS % Engine::THREADS == 0);
        const sieve &sieve = task.sieve;
#pragma unroll 1
        for (int index = threadIdx.x; index < ROWS * COLS / SIEVE_ROWS; index += Engine::THREADS) {
            const int row = index / COLS * SIEVE_ROWS, col = index % COLS;
            const int count = col < tile.cols ? min(tile.rows - row, SIEVE_ROWS) : 0;
            const element_run run = {0, tile.row + row, tile.col + col, 1, 0, count};
            Sum run_sums[SIEVE_ROWS];
            epilogue::run_holder<Sum, SIEVE_ROWS> holder = {run, run_sums};
            epilogue::for_each<SIEVE_ROWS>([&](int i) { run_sums[i] = sums[row + i][col]; });
            epilogue::finish(task, tile, holder);

            const auto &scores = holder.template values<float>();
            bool hits = false;
            epilogue::for_each<SIEVE_ROWS>([&](int i) {
                if (i < count)
                    hits |= sieve.smallest_first ? !(scores[i] >= sieve.bars[run.row + i])
                                                 : !(scores[i] <= sieve.bars[run.row + i]);
            });
            const bool is_marked = uint16_t(__ballot_sync(~0u, hits) >> (threadIdx.x & SIEVE_COLS));
            if (is_marked)
                epilogue::store_as<float>(task.d, run, scores);
            if (count > 0 && col % SIEVE_COLS == 0)
                sieve.marks[run.row / SIEVE_ROWS * sieve.mark_stride + run.col / SIEVE_COLS] =
                    is_marked;
        }
    }

    /* Sends the tile's rows from `top` on. A task with nothing but a carry and a C is copied into
     * one whose other steps the compiler can drop, and what is left is short enough to take long
     * runs, with many loads in flight. A small tile cannot spare the registers. */
    template <bool Sifts>
    __device__ __forceinline__ void send(const task &task, const tile &tile, int top) const
    {
        if constexpr (Sifts && sizeof(Sum) == sizeof(float)) {
            if (task.sieve.bars)
                return sift(task, tile);
        }
        if constexpr (ROWS >= 64) {
            if (!task.bias.data && !task.scale_a.data && !task.scale_b.data && !task.activation) {
                struct task linear = task;
                linear.bias = linear.scale_a = linear.scale_b = {};
                linear.activation = ACTIVATION_NONE;
                return send_runs<LONG_RUN>(linear, tile, top);
            }
        }
        send_runs<SHORT_RUN>(task, tile, top);
    }
};

} // namespace portable

#endif
