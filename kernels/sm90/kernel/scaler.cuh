/* The scaler warp, for fp8 with block scales. A stage is one block of k, and a block's columns lie
 * within one block of n. So each row has one scale, which it puts at the end of the stage. */
#ifndef KERNELS_SM90_KERNEL_SCALER_CUH
#define KERNELS_SM90_KERNEL_SCALER_CUH

#include "kernels/common/kernel/planes.cuh"
#include "kernels/common/kernel/start.cuh"
#include "kernels/sm90/kernel/shared.cuh"

namespace sm90
{

class scaler
{
  public:
    SM90_FUNCTION scaler(const sm90_grid &grid, shared_memory &shared) : grid(grid), shared(shared)
    {
    }

    SM90_FUNCTION void run()
    {
        grid_wait();
        for (cursor slot;; slot.advance(QUEUE_SLOTS)) {
            const work &work = work_wait(shared, slot);
            if (uniform(work.last))
                return;
            if (uniform(work.tile.depth > 0)) {
                const annex_scales &scales = annex_of(grid, work).scales;
                planes::with_kind(uniform(int(scales.a.type)), [&](auto kind) {
                    scale_tile<decltype(kind)>(scales, work.tile);
                });
            }
            barrier_arrive(address_of(&shared.retired[slot.index]));
        }
    }

  private:
    /* A trip to memory takes longer than a stage does, so it loads for several stages at once.
     * Each lane has one of them, and of that a run in every 32 rows: the four that one consumer
     * thread has among 16. */
    static constexpr int TOGETHER = 4, RUN = TOGETHER, RUNS = SM90_SCALED_ROWS / 32;
    static_assert(SM90_SCALED_ROWS % 32 == 0 && SM90_LINE_BYTES == int(SCALE_BLOCK));

    const sm90_grid &grid;
    shared_memory &shared;
    cursor stage;

    static constexpr SM90_FUNCTION int row_of(int i)
    {
        return i / RUN * 32 + i % RUN / 2 * 8 + i % 2;
    }

    template <typename Kind>
    SM90_FUNCTION void scale_tile(const annex_scales &scales, const tile &tile)
    {
        const int own = lane_index() % TOGETHER, run = lane_index() / TOGETHER;
        const int top = run / 4 * 16 + run % 4 * 2;
        const int count = uniform(tile_cover(tile.depth, SCALE_BLOCK));
#pragma unroll 1
        for (int first = 0; first < count; first += TOGETHER) {
            const int block = tile.k_start / SCALE_BLOCK + min(first + own, count - 1);
            const planes::matrix of_a(scales.a, 0), of_b(scales.b, tile.group);
            const char *a = of_a.at(tile.row + top, block);
            uint32_t bits[RUNS * RUN] = {};
            planes::pending_scale b_scale;
            if (tile.cols > 0)
                b_scale.start(of_b.at(block, tile.col / SCALE_BLOCK), scales.b.type);
            for_each<RUNS * RUN>([&](int i) {
                if (row_of(i) < tile.rows - top)
                    bits[i] = Kind::load_bits(a);
                a += (row_of(i + 1) - row_of(i)) * of_a.row_stride;
            });
            const float b = b_scale.value(scales.b.type);
            float products[RUNS * RUN];
            for_each<RUNS * RUN>([&](int i) { products[i] = __fmul_rn(Kind::value(bits[i]), b); });
#pragma unroll 1
            for (int turn = 0; turn < min(TOGETHER, count - first); turn++)
                fill(turn == own, run, products);
        }
    }

    SM90_FUNCTION void fill(bool is_own, int run, const float *products)
    {
        barrier_wait(address_of(&shared.handed[stage.index]), stage.parity ^ 1);
        float *to = stage_scales(grid, shared, stage.index) + RUN * run;
        if (is_own)
            for_each<RUNS>([&](int i) {
                const float *v = products + RUN * i;
                reinterpret_cast<float4 &>(to[32 * i]) = {v[0], v[1], v[2], v[3]};
            });
        barrier_arrive(address_of(&shared.loaded[stage.index]));
        stage.advance(grid.stages);
    }
};

} // namespace sm90

#endif
