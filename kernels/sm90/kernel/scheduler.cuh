/* The scheduler warp: finds the block's next tile and queues it, off the path of the others.
 *
 * A cluster starts on the tile of its own number and then draws tickets. No block waits
 * for one outside its cluster, so a grid ends however few of its blocks are resident at once. */
#ifndef KERNELS_SM90_KERNEL_SCHEDULER_CUH
#define KERNELS_SM90_KERNEL_SCHEDULER_CUH

#include "kernels/common/kernel/start.cuh"
#include "kernels/sm90/kernel/scale_feed.cuh"

namespace sm90
{

template <typename Input> class scheduler
{
  public:
    SM90_FUNCTION scheduler(const sm90_grid &grid, shared_memory &shared)
        : grid(grid), shared(shared), table(table_of(grid))
    {
    }

    SM90_FUNCTION void run()
    {
        const bool draws = grid.tile_count > workers();
        int number = int(blockIdx.x >> cluster_shift(grid));
        int wanted_parity = 0;
        for (bool first = true; number < grid.tile_count; first = false) {
            const bool queued = queue_tile(number);
            if (first && cluster_shift(grid))
                cluster_wait();
            /* Drawing late keeps the last tiles for whoever is free first. The producers have
             * called grid_wait by then, so the grid before has done with the tickets. */
            if (queued && draws) {
                barrier_wait(address_of(&shared.wanted), wanted_parity);
                wanted_parity ^= 1;
            }
            if (!Input::lean && queued)
                prefetch_addends(shared.queue[(slot.index + QUEUE_SLOTS - 1) % QUEUE_SLOTS]);
            if (!draws || (!queued && task_index == grid.task_count - 1))
                break;
            number = draw();
        }
        queue_end();
        if (draws && cluster_rank() == 0 && lane_index() == 0)
            leave_tickets();
    }

  private:
    const sm90_grid &grid;
    shared_memory &shared;
    const uint8_t *const table;
    cursor slot;
    int task_index = -1, exchange_parity = 0;

    SM90_FUNCTION int workers() const
    {
        return int(gridDim.x >> cluster_shift(grid));
    }

    SM90_FUNCTION const sm90_task *tasks() const
    {
        return reinterpret_cast<const sm90_task *>(table);
    }

    SM90_FUNCTION int first_tile(int index) const
    {
        return *(grid.table ? reinterpret_cast<const int32_t *>(grid.inline_table) + index
                            : &tasks()[index].task.first_tile);
    }

    /* tile_task with 32 probes at a time. */
    SM90_FUNCTION int find_task(int number) const
    {
        int low = max(task_index, 0);
        for (int span = grid.task_count - low; span > 1;) {
            const int step = (span + 31) / 32, probe = lane_index() * step;
            const bool reached = probe < span && first_tile(low + probe) <= number;
            const int skipped = (__popc(__ballot_sync(~0u, reached)) - 1) * step;
            low += skipped;
            span = min(step, span - skipped);
        }
        return low;
    }

    SM90_FUNCTION work &claim_slot()
    {
        barrier_wait(address_of(&shared.retired[slot.index]), slot.parity ^ 1);
        return shared.queue[slot.index];
    }

    SM90_FUNCTION void publish_slot()
    {
        barrier_arrive(address_of(&shared.queued[slot.index]));
        slot.advance(QUEUE_SLOTS);
    }

    /* Calls use(map) on one lane for each of the task's maps. */
    template <typename Use> SM90_FUNCTION void visit_maps(const sm90_task &entry, Use use) const
    {
        const int index = lane_index();
        if (index == SM90_MAP_D
                ? entry.store_rows > 0
                : index < (Input::gated ? SM90_ANNEX : SM90_MAP_D) && entry.task.k > 0)
            use(table + entry.maps_offset + index * SM90_MAP_BYTES);
    }

    /* A grid's own parameters can be read before the kernels ahead of it have ended. */
    SM90_FUNCTION void copy_task(int index, work &next) const
    {
        constexpr int words = sizeof(sm90_task) / sizeof(uint4);
        static_assert(words <= 32, "each lane copies one word");
        const int lane = lane_index();
        if (grid.table)
            grid_wait();
        if (lane < words)
            reinterpret_cast<uint4 *>(&next.entry)[lane] =
                reinterpret_cast<const uint4 *>(tasks() + index)[lane];
        __syncwarp();

        /* One trip to L2 for the search through the stretches, in place of one for each step. */
        const task &task = next.entry.task;
        if (task.stretches) {
            grid_wait();
            if (index != task_index && 8 * lane <= task.groups)
                prefetch_line(task.stretches + 8 * lane);
        }
        if (grid.table && index != task_index)
            visit_maps(next.entry, map_acquire);
    }

    static SM90_FUNCTION int count_boxes(int lines, int box_lines)
    {
        return lines > 0 ? tile_divide(lines - 1, box_lines) + 1 : 0;
    }

    /* Narrows [start, start + length) to its piece number `index`. */
    static SM90_FUNCTION void narrow(int32_t &start, int32_t &length, int index, int piece)
    {
        const int skipped = min(index * piece, length);
        start += skipped;
        length = min(length - skipped, piece);
    }

    SM90_FUNCTION void take_share(tile tile, work &next) const
    {
        const int2 place = cluster_place(grid);
        narrow(tile.col, tile.cols, place.x, grid.cluster.block_cols);
        narrow(tile.row, tile.rows, place.y, next.entry.block_rows);
        next.tile = tile;
        next.a_box_count = count_boxes(tile.rows, next.entry.a_boxes.lines);
        next.b_box_count = count_boxes(tile.cols, next.entry.b_boxes.lines);
        next.last = false;
    }

    /* Asks L2 for the tile of an m×n operand, so that the loop over k hides its trip from memory.
     */
    static SM90_FUNCTION void prefetch_tile(const task_view &view, int size_bytes, const tile &tile)
    {
        if (!view.data || view.col_stride != 1 || tile.blank)
            return;
        const char *corner =
            static_cast<const char *>(view.data) +
            (tile.group * view.group_stride + tile.row * view.row_stride + tile.col) * size_bytes;
#pragma unroll 1
        for (int row = lane_index(); row < tile.rows; row += 32)
#pragma unroll 1
            for (int byte = 0; byte < tile.cols * size_bytes; byte += SM90_LINE_BYTES)
                prefetch_to_l2(corner + row * view.row_stride * size_bytes + byte);
    }

    /* Not as soon as the tile is queued: that is a whole loop early, and L2 would lose some. */
    static SM90_FUNCTION void prefetch_addends(const work &next)
    {
        const task &task = next.entry.task;
        if (next.entry.plain)
            return;
        const bool half = task.d_type == ELEMENT_F16 || task.d_type == ELEMENT_BF16;
        prefetch_tile(task.c, half ? 2 : 4, next.tile);
        prefetch_tile(task.carry, 4, next.tile);
    }

    SM90_FUNCTION void prefetch_codings(const work &next) const
    {
        const annex &annex = annex_of(grid, next);
#pragma unroll 1
        for (int is_gate = 0; is_gate <= int(Input::gated); is_gate++)
            prefetch_scales(is_gate ? annex.gate.coding : annex.coding, next.entry.codes[is_gate],
                            next.tile);
    }

    /* False for a tile that ragged sizes left unused. */
    SM90_FUNCTION bool queue_tile(int number)
    {
        const int found = find_task(number);
        const bool new_task = found != task_index;
        work &next = claim_slot();
        copy_task(found, next);
        task_index = found;

        tile tile;
        const bool used = tile_locate(&next.entry.task, number - next.entry.task.first_tile, &tile);
        if (used && lane_index() == 0)
            take_share(tile, next);
        __syncwarp();
        if (used)
            publish_slot();
        if (new_task)
            visit_maps(next.entry, map_prefetch);
        if (Input::coded && used && next.tile.depth > 0)
            prefetch_codings(next);
        __syncwarp();
        return used;
    }

    SM90_FUNCTION void queue_end()
    {
        work &next = claim_slot();
        if (lane_index() == 0)
            next.last = true;
        publish_slot();
    }

    SM90_FUNCTION int draw()
    {
        int number = 0;
        if (lane_index() == 0)
            number = cluster_shift(grid) ? draw_for_cluster() : draw_ticket();
        exchange_parity ^= 1;
        return uniform(number);
    }

    SM90_FUNCTION int draw_ticket() const
    {
        return workers() + int(atomicAdd(&grid.tickets->drawn, 1));
    }

    /* The others ask, which says that they have read the last answer; rank 0 draws. */
    SM90_FUNCTION int draw_for_cluster() const
    {
        const uint32_t exchanged = address_of(&shared.exchanged);
        if (cluster_rank() > 0) {
            barrier_arrive_expecting(exchanged, sizeof shared.ticket);
            barrier_arrive_cluster(cluster_address(exchanged, 0));
            barrier_wait(exchanged, exchange_parity);
            return shared.ticket;
        }
        const int number = draw_ticket();
        barrier_wait(exchanged, exchange_parity);
        for (int rank = 1; rank < 1 << cluster_shift(grid); rank++)
            cluster_send(cluster_address(address_of(&shared.ticket), rank), number,
                         cluster_address(exchanged, rank));
        return number;
    }

    /* The last worker out zeroes both counters. */
    SM90_FUNCTION void leave_tickets() const
    {
        const uint32_t last = workers() - 1;
        if (atomicInc(&grid.tickets->finished, last) == last)
            grid.tickets->drawn = 0;
    }
};

} // namespace sm90

#endif
