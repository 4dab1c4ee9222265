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
            if (uniform(work.tile.depth > 0))
                scale_tile(annex_of(grid, work).scales, work.tile);
            barrier_arrive(address_of(&shared.retired[slot.index]));
        }
    }

  private:
    static constexpr int LANE_ROWS = SM90_SCALED_ROWS / 32;
    static_assert(SM90_SCALED_ROWS % 32 == 0 && SM90_LINE_BYTES == int(SCALE_BLOCK));

    const sm90_grid &grid;
    shared_memory &shared;
    cursor stage;

    /* It loads a stage's scales before it waits for the stage to be free. */
    SM90_FUNCTION void scale_tile(const annex_scales &scales, const tile &tile)
    {
        const planes::matrix of_a(scales.a, 0), of_b(scales.b, tile.group);
        const int a_type = uniform(int(scales.a.type)), b_type = uniform(int(scales.b.type));
        const int rows = tile.rows - lane_index(),
                  count = uniform(tile_cover(tile.depth, SCALE_BLOCK));
        const char *a = of_a.at(tile.row + lane_index(), tile.k_start / SCALE_BLOCK);
        const char *b = of_b.at(tile.k_start / SCALE_BLOCK, tile.col / SCALE_BLOCK);
        float b_scales = 0; /* Each lane has that of one of 32 stages. */
#pragma unroll 1
        for (int block = 0; block < count; block++) {
            if (const int own = block + lane_index();
                block % 32 == 0 && own < count && tile.cols > 0)
                b_scales = planes::load_scale(b + own * of_b.row_stride, b_type);
            uint32_t bits[LANE_ROWS] = {};
            planes::with_kind(a_type, [&](auto kind) {
                for_each<LANE_ROWS>([&](int i) {
                    if (32 * i < rows)
                        bits[i] = kind.load_bits(a + 32 * i * of_a.row_stride);
                });
            });
            const float b_scale = __shfl_sync(~0u, b_scales, block % 32);
            barrier_wait(address_of(&shared.consumed[stage.index]), stage.parity ^ 1);
            float *to = stage_scales(grid, shared, stage.index) + lane_index();
            planes::with_kind(a_type, [&](auto kind) {
                for_each<LANE_ROWS>(
                    [&](int i) { to[32 * i] = __fmul_rn(kind.value(bits[i]), b_scale); });
            });
            __syncwarp();
            if (elect_lane())
                barrier_arrive(address_of(&shared.loaded[stage.index]));
            stage.advance(grid.stages);
            a += of_a.col_stride;
        }
    }
};

} // namespace sm90

#endif
