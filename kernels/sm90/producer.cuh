/* The two producers, one thread for each operand, which fill the ring of stages by TMA. A stage is
 * B's panels, then A's rows. In a pair, each block loads its own B, and every other box of A for
 * both. */
#ifndef KERNELS_SM90_PRODUCER_CUH
#define KERNELS_SM90_PRODUCER_CUH

#include "kernels/common/launch.cuh"
#include "kernels/sm90/inputs.cuh"

namespace sm90
{

/* How many stages before a tile's end the scheduler starts on the next. */
constexpr int DRAW_AHEAD_STAGES = 8;

/* One operand's boxes for one tile, in the maps that dispatch/tensor_map.c makes. A line is a row
 * of A or a column of B. */
template <typename Input, operand Operand> class box_walk
{
  public:
    SM90_FUNCTION box_walk(const work &work, bool paired)
    {
        constexpr bool is_a = Operand == OPERAND_A;
        const sm90_task &entry = work.entry;
        const tile &tile = work.tile;
        const int box_lines = is_a ? entry.a_box_lines : entry.b_box_lines;
        map = work.maps + (is_a ? 0 : SM90_MAP_BYTES);
        lines = is_a ? tile.rows : max(tile.cols, 0);
        stage_bytes = tile_cover(lines, box_lines) * box_lines * SM90_LINE_BYTES;
        first_line = is_a && paired ? cluster_rank() * box_lines : 0;
        line_step = is_a && paired ? 2 * box_lines : box_lines;
        origin = is_a ? tile.row : tile.col;
        k = tile.k_start;
        k_end = k + tile.depth;
        transposed = Input::transposable && (is_a ? entry.a_transposed : entry.b_transposed);
        ragged_k = Input::transposable && entry.task.ragged == RAGGED_K;
        if (!is_a)
            find_weight(entry.task, tile.group);
    }

    /* Calls load(line, coordinates) for this block's boxes of the stage, and moves to the next. */
    template <typename Load> SM90_FUNCTION void take_stage(Load load)
    {
        /* A window on ragged K ends with its group, so the next group's data arrives as zeros. */
        const int depth = min(k_end - k, stage_depth<Input>);
        const int inner_k = ragged_k ? stage_depth<Input> - depth : k;
        const int outer = ragged_k ? k + depth : weight_low;
#pragma unroll 1
        for (int line = first_line; line < lines; line += line_step)
            load(line, int4{transposed ? origin + line : inner_k,
                            transposed ? inner_k : origin + line, outer, weight_high});
        k += depth;
    }

    const uint8_t *map;
    int stage_bytes; /* What arrives in this block, whoever loads it. */

  private:
    int origin, lines, first_line, line_step, k, k_end;
    int weight_low = 0, weight_high = 0;
    bool transposed, ragged_k;

    SM90_FUNCTION void find_weight(const task &task, int group)
    {
        if (task.b_offsets) {
            const int64_t units = task.b_offsets[group] / (SM90_ALIGN_BYTES / Input::element_bytes);
            weight_low = int(units & ((1 << SM90_OFFSET_LOW_BITS) - 1));
            weight_high = int(units >> SM90_OFFSET_LOW_BITS);
        } else if (task.b.group_stride) {
            weight_low = group;
        }
    }
};

template <typename Input, operand Operand>
SM90_FUNCTION void load_tile(const sm90_launch &launch, shared_memory &shared, const work &work,
                             cursor &stage)
{
    constexpr bool is_a = Operand == OPERAND_A;
    box_walk<Input, Operand> boxes(work, launch.paired);
    const uint32_t ring = address_of(shared.ring) + (is_a ? launch.a_offset : 0);
    const int count = tile_cover(work.tile.depth, stage_depth<Input>);
    const int draw_at = min(count, DRAW_AHEAD_STAGES);
    const uint64_t policy = cache_policy(!is_a && work.tile.lone);

    if (count == 0)
        barrier_arrive(address_of(&shared.wanted));
#pragma unroll 1
    for (int left = count; left > 0; left--) {
        if (left == draw_at)
            barrier_arrive(address_of(&shared.wanted));
        const uint32_t start = ring + stage.index * launch.stage_bytes;
        const uint32_t loaded = address_of(&shared.loaded[stage.index]);
        barrier_wait(address_of(&shared.consumed[stage.index]), stage.parity ^ 1);
        barrier_arrive_expecting(loaded, boxes.stage_bytes);
        boxes.take_stage([&](int line, int4 at) {
            if (is_a && launch.paired)
                tma_load_pair(start + line * SM90_LINE_BYTES, boxes.map, at, loaded, policy);
            else
                tma_load(start + line * SM90_LINE_BYTES, boxes.map, at, loaded, policy);
        });
        stage.advance(launch.stages);
    }
}

template <typename Input, operand Operand>
SM90_FUNCTION void produce(const sm90_launch &launch, shared_memory &shared)
{
    cursor slot, stage;
    launch_wait();
    for (;; slot.advance(QUEUE_SLOTS)) {
        const work &work = work_wait(shared, slot);
        if (!work.maps)
            return;
        load_tile<Input, Operand>(launch, shared, work, stage);
    }
}

} // namespace sm90

#endif
