/* The trimmer warp, for ragged K of the types that wgmma reads only with k contiguous.
 *
 * TMA cannot start or end such a line at any element, so a group's first and last stages hold some
 * of its neighbours' data too. Those two arrive on a barrier of their own. The trimmer zeroes what
 * is foreign, in both operands since either may hold a NaN, and passes the stage on. */
#ifndef KERNELS_SM90_KERNEL_TRIMMER_CUH
#define KERNELS_SM90_KERNEL_TRIMMER_CUH

#include "kernels/sm90/kernel/inputs.cuh"

namespace sm90
{

template <typename Input> class trimmer
{
  public:
    SM90_FUNCTION trimmer(const sm90_grid &grid, shared_memory &shared) : grid(grid), shared(shared)
    {
    }

    SM90_FUNCTION void run()
    {
        int stage = 0;
        for (cursor slot;; slot.advance(QUEUE_SLOTS)) {
            const work &work = work_wait(shared, slot);
            if (work.last)
                return;
            const int count = count_stages<Input>(work.tile);
            if (count > 0 && work.entry.task.ragged == RAGGED_K)
                trim_tile(work.tile, stage, count);
            stage = (stage + count) % grid.stages;
            barrier_arrive(address_of(&shared.retired[slot.index]));
        }
    }

  private:
    const sm90_grid &grid;
    shared_memory &shared;
    uint32_t parities = 0; /* A bit for each of shared.handed. */

    /* The bits of the word at byte `at` that lie before byte `end`. */
    static SM90_FUNCTION uint32_t bits_before(int at, int end)
    {
        return __funnelshift_lc(~0u, 0, 8 * max(end - at, 0));
    }

    SM90_FUNCTION void trim_tile(const tile &tile, int first_stage, int count)
    {
        const int lead = lead_depth<Input>(tile), lines = grid.cluster.block_cols + tile.rows;
        const int begin = lead * Input::element_bytes;
        const int end = (lead + tile.depth - (count - 1) * stage_depth<Input>)*Input::element_bytes;
        trim_stage(first_stage, lines, begin, count == 1 ? end : SM90_LINE_BYTES);
        if (count > 1)
            trim_stage((first_stage + count - 1) % grid.stages, lines, 0, end);
    }

    /* Keeps bytes [begin, end) of each line. */
    SM90_FUNCTION void trim_stage(int index, int lines, int begin, int end)
    {
        uint8_t *stage = shared.ring + index * grid.stage_bytes;
        barrier_wait(address_of(&shared.handed[index]), parities >> index & 1);
        parities ^= 1u << index;
#pragma unroll 1
        for (int chunk = 0; chunk < SM90_LINE_BYTES / CHUNK_BYTES; chunk++) {
            const auto mask = [&](int word) {
                const int at = chunk * CHUNK_BYTES + 4 * word;
                return bits_before(at, end) & ~bits_before(at, begin);
            };
            const uint4 kept = {mask(0), mask(1), mask(2), mask(3)};
            if ((kept.x & kept.w) == ~0u)
                continue;
#pragma unroll 2
            for (int line = lane_index(); line < lines; line += 32) {
                uint4 &bits = *reinterpret_cast<uint4 *>(stage + swizzled(line, chunk));
                bits = {bits.x & kept.x, bits.y & kept.y, bits.z & kept.z, bits.w & kept.w};
            }
        }

        /* It arrives in the producers' place. */
        tma_publish();
        __syncwarp();
        if (lane_index() < PRODUCERS)
            barrier_arrive(address_of(&shared.loaded[index]));
    }
};

} // namespace sm90

#endif
