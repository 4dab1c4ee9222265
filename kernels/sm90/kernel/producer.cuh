/* The two producers, one warp for each operand, which fill the ring of stages by TMA. A stage is
 * B's panels, then A's rows. Blocks that need the same lines take turns with the boxes, and each
 * loads for all of them.
 *
 * A small tile's stage is due every 100 ns. So the whole warp runs the loop, on values that the
 * compiler knows to be uniform, and every choice is made outside it. */
#ifndef KERNELS_SM90_KERNEL_PRODUCER_CUH
#define KERNELS_SM90_KERNEL_PRODUCER_CUH

#include "kernels/common/kernel/start.cuh"
#include "kernels/sm90/kernel/gatherer.cuh"

namespace sm90
{

/* How many stages before a tile's end the scheduler starts on the next. */
constexpr int DRAW_AHEAD_STAGES = 8;

/* This block's boxes of one operand for one tile, in the maps that ../dispatch/tensor_map.c makes.
 * A line is a row of A or a column of B. */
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

    /* Each box may have a twin: a row's second line, or the gate's columns. */
    const uint8_t *twin_map;
    int twin_bytes, twin_k;
    int2 twin_weight;
};

/* The last two coordinates of a group's weight. `offsets` count elements of `element_bytes`. */
SM90_FUNCTION int2 find_weight(const int64_t *offsets, int element_bytes, bool is_stack, int group)
{
    if (!offsets)
        return {is_stack ? group : 0, 0};
    const int64_t grains = offsets[group] / (SM90_ALIGN_BYTES / element_bytes);
    return {int(grains & ((1 << SM90_OFFSET_LOW_BITS) - 1)), int(grains >> SM90_OFFSET_LOW_BITS)};
}

template <typename Input>
SM90_FUNCTION int2 find_weight(const task_view &b, const int64_t *offsets,
                               const annex_coding &coding, int group)
{
    const annex_plane &data = coding.planes[PLANE_DATA];
    const int2 weight = Input::coded
                            ? find_weight(data.offsets, 1, data.group_stride, group)
                            : find_weight(offsets, Input::element_bytes, b.group_stride, group);
    return {uniform(weight.x), uniform(weight.y)};
}

/* A quantised B has one box in each stage. */
template <typename Input> SM90_FUNCTION box_walk walk_codes(const sm90_grid &grid, const work &work)
{
    const tile &tile = work.tile;
    box_walk walk = {};
    walk.map = table_of(grid) + uniform(work.entry.maps_offset) + SM90_MAP_B * SM90_MAP_BYTES;
    walk.stages = uniform(tile_cover(tile.depth, SM90_CODED_DEPTH));
    if (walk.stages == 0)
        return walk;

    const int2 weight =
        find_weight<Input>(work.entry.task.b, nullptr, annex_of(grid, work).coding, tile.group);
    const int decoder = uniform(int(work.entry.codes->decoder));
    const int k_shift = decoder == SM90_GPTQ ? 3 : decoder < SM90_GPTQ;
    const int k = uniform(tile.k_start) >> k_shift, step = SM90_CODED_DEPTH >> k_shift;
    const int line = uniform(tile.col) >> (decoder == SM90_AWQ);
    const bool transposed = uniform(work.entry.b_boxes.transposed);
    walk.boxes = 1;
    walk.stage_bytes = SM90_CODES_BYTES(decoder) >> Input::gated;
    walk.at = {transposed ? line : k, transposed ? k : line, weight.x, weight.y};
    walk.stage_step = {transposed ? 0 : step, transposed ? step : 0, 0};
    return walk;
}

template <typename Input, bool IsA>
SM90_FUNCTION box_walk walk_boxes(const sm90_grid &grid, const work &work)
{
    constexpr int depth = stage_depth<Input>;
    const tile &tile = work.tile;
    const sm90_boxes &shape = IsA ? work.entry.a_boxes : work.entry.b_boxes;
    const int box_lines = uniform(int(shape.lines));
    const int2 place = cluster_place(grid);
    const int sharing = IsA ? grid.cluster.across : grid.cluster.down,
              rank = IsA ? place.x : place.y;
    const int all_boxes = uniform(IsA ? work.a_box_count : work.b_box_count);
    const int line = uniform(IsA ? tile.row : tile.col) + rank * box_lines;
    const int k = uniform(tile.k_start - lead_depth<Input>(tile));
    const bool ragged_k = uniform(work.entry.task.ragged == RAGGED_K);
    const task &task = work.entry.task;
    const int2 weight =
        IsA ? int2{}
            : find_weight(task.b_offsets, Input::element_bytes, task.b.group_stride, tile.group);
    const int low = IsA ? 0 : uniform(weight.x), high = IsA ? 0 : uniform(weight.y);

    box_walk walk;
    walk.map = table_of(grid) + uniform(work.entry.maps_offset) + (IsA ? 0 : SM90_MAP_BYTES);
    walk.stages = uniform(count_stages<Input>(tile));
    walk.boxes = (all_boxes + (1 << sharing) - 1 - rank) >> sharing;
    walk.stage_bytes = all_boxes * box_lines * depth * Input::element_bytes;
    walk.first_byte = (IsA ? grid.a_offset : 0) + rank * box_lines * SM90_LINE_BYTES;
    walk.box_gap = box_lines << sharing;
    walk.last_shift = 0;
    walk.trimmed = Input::trimmed && ragged_k;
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

template <typename Input, bool IsA> constexpr bool has_twins = IsA ? Input::coded : Input::gated;

template <typename Input, bool IsA>
SM90_FUNCTION box_walk walk_operand(const sm90_grid &grid, const work &work)
{
    box_walk walk =
        Input::coded && !IsA ? walk_codes<Input>(grid, work) : walk_boxes<Input, IsA>(grid, work);
    if constexpr (has_twins<Input, IsA> && IsA) {
        walk.twin_map = walk.map;
        walk.twin_bytes = second_line_offset(grid);
        walk.twin_k = SM90_CODED_DEPTH / 2;
        walk.twin_weight = {};
    } else if constexpr (has_twins<Input, IsA>) {
        const annex_gate &gate = annex_of(grid, work).gate;
        walk.twin_map = walk.map + (SM90_MAP_GATE - SM90_MAP_B) * SM90_MAP_BYTES;
        walk.twin_bytes = walk.stage_bytes;
        walk.twin_k = 0;
        walk.twin_weight = find_weight<Input>(gate.b, gate.b_offsets, gate.coding, work.tile.group);
        walk.stage_bytes *= 2;
    }
    return walk;
}

template <bool Flat, load_kind Kind, bool Twins>
SM90_FUNCTION void load_stages(const sm90_grid &grid, shared_memory &shared, box_walk walk,
                               uint16_t ranks, cursor &stage)
{
    const int draw_at = min(walk.stages, DRAW_AHEAD_STAGES);
#pragma unroll 1
    for (int left = walk.stages; left > 0; left--) {
        /* A window on ragged K ends with its group, so the next group's data arrives as zeros. */
        const int shift = !Flat && left == 1 ? walk.last_shift : 0;
        int4 at = {walk.at.x, walk.at.y + shift, walk.at.z - shift, walk.at.w};
        uint32_t to = address_of(shared.ring) + stage.index * grid.stage_bytes + walk.first_byte;
        const bool trimmed = !Flat && walk.trimmed && (left == walk.stages || left == 1);
        const uint32_t loaded =
            address_of(trimmed ? &shared.handed[stage.index] : &shared.loaded[stage.index]);
        barrier_wait(address_of(&shared.consumed[stage.index]), stage.parity ^ 1);
        const auto load_box = [&] {
            tma_load<Flat, Kind>(to, walk.map, at, loaded, ranks);
            if (Twins)
                tma_load<Flat, Kind>(
                    to + walk.twin_bytes, walk.twin_map,
                    {at.x + walk.twin_k, at.y, walk.twin_weight.x, walk.twin_weight.y}, loaded,
                    ranks);
        };
        if (elect_lane()) {
            if (walk.boxes > 0)
                load_box();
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
                load_box();
        }
        walk.at.x += walk.stage_step.x;
        walk.at.y += walk.stage_step.y;
        walk.at.z += walk.stage_step.z;
        stage.advance(grid.stages);
    }
}

template <typename Input>
SM90_FUNCTION void gather_stages(const sm90_grid &grid, shared_memory &shared, const work &work,
                                 int stages, cursor &stage)
{
    gatherer<Input> rows(work, annex_of(grid, work).gate.a_rows, 0);
#pragma unroll 1
    for (int left = stages; left > 0; left--) {
        const uint32_t loaded = address_of(&shared.loaded[stage.index]);
        rows.fill(grid, shared, stage);
        if (elect_lane()) {
            barrier_arrive(loaded);
            if (left == min(stages, DRAW_AHEAD_STAGES))
                barrier_arrive(address_of(&shared.wanted));
        }
    }
}

/* Memory is idle while the grid before ends, so the start of a weight can make its trip to L2 then.
 * A short tile loses more than it gains. */
SM90_FUNCTION void prefetch_stages(const box_walk &walk)
{
    constexpr int ahead = 2, least_stages = 32;
    const int stage = lane_index();
    if (stage < ahead && walk.stages >= least_stages && walk.boxes > 0)
        tma_prefetch(walk.map, {walk.at.x + stage * walk.stage_step.x,
                                walk.at.y + stage * walk.stage_step.y});
}

/* The blocks that need this one's rows of A, or its columns of B, as bits. */
template <bool IsA> SM90_FUNCTION uint16_t find_sharers(const sm90_grid &grid)
{
    const int2 place = cluster_place(grid);
    const int row_length = 1 << grid.cluster.across;
    if (IsA)
        return uint16_t(((1 << row_length) - 1) << place.y * row_length);
    int ranks = 0;
    for (int rank = place.x; rank < 1 << cluster_shift(grid); rank += row_length)
        ranks |= 1 << rank;
    return uint16_t(ranks);
}

template <typename Input, bool IsA>
SM90_FUNCTION void produce(const sm90_grid &grid, shared_memory &shared)
{
    constexpr bool twins = has_twins<Input, IsA>;
    const uint16_t ranks = find_sharers<IsA>(grid);
    cursor stage;
    bool is_first = true;
    for (cursor slot;; slot.advance(QUEUE_SLOTS)) {
        const work &work = work_wait(shared, slot);
        if (uniform(work.last))
            return;
        const box_walk walk = walk_operand<Input, IsA>(grid, work);
        const bool once = !IsA && uniform(work.tile.lone);
        if (walk.stages > 0 && elect_lane())
            map_prefetch(walk.map);
        const auto load = [&](auto flat) {
            if (IsA ? grid.cluster.across : grid.cluster.down)
                load_stages<flat.value, LOAD_SHARED, twins>(grid, shared, walk, ranks, stage);
            else if (once)
                load_stages<flat.value, LOAD_ONCE, twins>(grid, shared, walk, ranks, stage);
            else
                load_stages<flat.value, LOAD_PLAIN, twins>(grid, shared, walk, ranks, stage);
        };
        const bool flat = uniform((IsA ? work.entry.a_boxes : work.entry.b_boxes).flat);
        const bool gathers = IsA && Input::gated && walk.stages > 0 &&
                             uniform(annex_of(grid, work).gate.a_rows != nullptr);

        if (Input::lean && once && flat && is_first)
            prefetch_stages(walk);
        is_first = false;
        grid_wait();
        if (walk.stages == 0 && elect_lane())
            barrier_arrive(address_of(&shared.wanted));
        if (gathers)
            gather_stages<Input>(grid, shared, work, walk.stages, stage);
        else if (flat)
            load(std::true_type());
        else
            load(std::false_type());
    }
}

} // namespace sm90

#endif
