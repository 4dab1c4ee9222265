/* The two producers, one warp for each operand, which fill the ring of stages by TMA. A stage is
 * B's panels, then A's rows. Blocks that need the same lines take turns with the boxes, and each
 * loads for all of them.
 *
 * A small tile's stage is due every 100 ns. So the whole warp runs the loop, on values that the
 * compiler knows to be uniform, and every choice is made outside it. */
#ifndef KERNELS_SM90_PRODUCER_CUH
#define KERNELS_SM90_PRODUCER_CUH

#include "kernels/common/launch.cuh"
#include "kernels/sm90/inputs.cuh"

namespace sm90
{

/* How many stages before a tile's end the scheduler starts on the next. */
constexpr int DRAW_AHEAD_STAGES = 8;

/* This block's boxes of one operand for one tile, in the maps that dispatch/tensor_map.c makes. A
 * line is a row of A or a column of B. */
struct box_walk {
    const uint8_t *map;
    int stages, boxes;       /* Boxes in each stage. */
    int stage_bytes;         /* What arrives in this block, whoever loads it. */
    int first_byte, box_gap; /* Where in a stage the first box goes, and the lines to the next. */
    int4 at;                 /* The first box of the next stage. */
    int2 box_step;
    int3 stage_step;

    /* Ragged K. With k across the lines, how far the last stage would pass the group's end; with k
     * along them, the first and last stages go to the trimmer. */
    int last_shift;
    bool trimmed;
};

template <typename Input> SM90_FUNCTION int2 find_weight(const task &task, int group)
{
    if (!task.b_offsets)
        return {task.b.group_stride ? group : 0, 0};
    const int64_t units = task.b_offsets[group] / (SM90_ALIGN_BYTES / Input::element_bytes);
    return {int(units & ((1 << SM90_OFFSET_LOW_BITS) - 1)), int(units >> SM90_OFFSET_LOW_BITS)};
}

template <typename Input, bool IsA>
SM90_FUNCTION box_walk walk_boxes(const sm90_launch &launch, const work &work)
{
    constexpr int depth = stage_depth<Input>;
    const tile &tile = work.tile;
    const sm90_boxes &shape = IsA ? work.entry.a_boxes : work.entry.b_boxes;
    const int box_lines = uniform(int(shape.lines));
    const int2 place = cluster_place(launch);
    const int sharing = IsA ? launch.cluster.across : launch.cluster.down,
              rank = IsA ? place.x : place.y;
    const int all_boxes = uniform(IsA ? work.a_box_count : work.b_box_count);
    const int line = uniform(IsA ? tile.row : tile.col) + rank * box_lines;
    const int k = uniform(tile.k_start - lead_depth<Input>(tile));
    const bool ragged_k = uniform(work.entry.task.ragged == RAGGED_K);
    const int2 weight = IsA ? int2{} : find_weight<Input>(work.entry.task, tile.group);
    const int low = IsA ? 0 : uniform(weight.x), high = IsA ? 0 : uniform(weight.y);

    box_walk walk;
    walk.map = table_of(launch) + uniform(work.entry.maps_offset) + (IsA ? 0 : SM90_MAP_BYTES);
    walk.stages = uniform(count_stages<Input>(tile));
    walk.boxes = (all_boxes + (1 << sharing) - 1 - rank) >> sharing;
    walk.stage_bytes = all_boxes * box_lines * SM90_LINE_BYTES;
    walk.first_byte = (IsA ? a_offset(launch) : 0) + rank * box_lines * SM90_LINE_BYTES;
    walk.box_gap = box_lines << sharing;
    walk.last_shift = 0;
    walk.trimmed = !Input::transposable && ragged_k;
    if (Input::transposable && ragged_k) {
        walk.at = {line, 0, k + depth, 0};
        walk.box_step = {walk.box_gap, 0};
        walk.stage_step = {0, 0, depth};
        walk.last_shift = walk.stages * depth - uniform(tile.depth);
    } else if (Input::transposable && uniform(shape.transposed)) {
        walk.at = {line, k, low, high};
        walk.box_step = {walk.box_gap, 0};
        walk.stage_step = {0, depth, 0};
    } else {
        walk.at = {k, line, low, high};
        walk.box_step = {0, walk.box_gap};
        walk.stage_step = {depth, 0, 0};
    }
    return walk;
}

template <bool Flat, load_kind Kind>
SM90_FUNCTION void load_stages(const sm90_launch &launch, shared_memory &shared, box_walk walk,
                               uint16_t ranks, cursor &stage)
{
    const int draw_at = min(walk.stages, DRAW_AHEAD_STAGES);
#pragma unroll 1
    for (int left = walk.stages; left > 0; left--) {
        /* A window on ragged K ends with its group, so the next group's data arrives as zeros. */
        const int shift = !Flat && left == 1 ? walk.last_shift : 0;
        int4 at = {walk.at.x, walk.at.y + shift, walk.at.z - shift, walk.at.w};
        uint32_t to = address_of(shared.ring) + stage.index * launch.stage_bytes + walk.first_byte;
        const bool trimmed = !Flat && walk.trimmed && (left == walk.stages || left == 1);
        const uint32_t loaded =
            address_of(trimmed ? &shared.untrimmed[stage.index] : &shared.loaded[stage.index]);
        barrier_wait(address_of(&shared.consumed[stage.index]), stage.parity ^ 1);
        if (elect_lane()) {
            if (walk.boxes > 0)
                tma_load<Flat, Kind>(to, walk.map, at, loaded, ranks);
            barrier_arrive_expecting(loaded, walk.stage_bytes);
            if (left == draw_at)
                barrier_arrive(address_of(&shared.wanted));
        }
#pragma unroll 1
        for (int box = 1; box < walk.boxes; box++) {
            at.x += walk.box_step.x;
            at.y += walk.box_step.y;
            to += walk.box_gap * SM90_LINE_BYTES;
            if (elect_lane())
                tma_load<Flat, Kind>(to, walk.map, at, loaded, ranks);
        }
        walk.at.x += walk.stage_step.x;
        walk.at.y += walk.stage_step.y;
        walk.at.z += walk.stage_step.z;
        stage.advance(launch.stages);
    }
}

/* The blocks that need this one's rows of A, or its columns of B, as bits. */
template <bool IsA> SM90_FUNCTION uint16_t find_sharers(const sm90_launch &launch)
{
    const int2 place = cluster_place(launch);
    const int row_length = 1 << launch.cluster.across;
    if (IsA)
        return uint16_t(((1 << row_length) - 1) << place.y * row_length);
    int ranks = 0;
    for (int rank = place.x; rank < 1 << cluster_shift(launch); rank += row_length)
        ranks |= 1 << rank;
    return uint16_t(ranks);
}

template <typename Input, bool IsA>
SM90_FUNCTION void produce(const sm90_launch &launch, shared_memory &shared)
{
    const uint16_t ranks = find_sharers<IsA>(launch);
    cursor stage;
    for (cursor slot;; slot.advance(QUEUE_SLOTS)) {
        const work &work = work_wait(shared, slot);
        if (uniform(work.last))
            return;
        const box_walk walk = walk_boxes<Input, IsA>(launch, work);
        const bool once = !IsA && uniform(work.tile.lone);
        if (walk.stages > 0 && elect_lane())
            map_prefetch(walk.map);
        const auto load = [&](auto flat) {
            if (IsA ? launch.cluster.across : launch.cluster.down)
                load_stages<flat.value, LOAD_SHARED>(launch, shared, walk, ranks, stage);
            else if (once)
                load_stages<flat.value, LOAD_ONCE>(launch, shared, walk, ranks, stage);
            else
                load_stages<flat.value, LOAD_PLAIN>(launch, shared, walk, ranks, stage);
        };
        const bool flat = uniform((IsA ? work.entry.a_boxes : work.entry.b_boxes).flat);

        launch_wait();
        if (walk.stages == 0 && elect_lane())
            barrier_arrive(address_of(&shared.wanted));
        if (flat)
            load(std::true_type());
        else
            load(std::false_type());
    }
}

} // namespace sm90

#endif
