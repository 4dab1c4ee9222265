/* A block's shared memory, and who waits for whom in it. */
#ifndef KERNELS_SM90_KERNEL_SHARED_CUH
#define KERNELS_SM90_KERNEL_SHARED_CUH

#include <cstddef>
#include <type_traits>

#include "kernels/common/kernel/epilogue.cuh"
#include "kernels/sm90/kernel/ptx.cuh"

extern "C" {
#include "kernels/common/annex.h"
#include "kernels/common/tile.h"
#include "kernels/sm90/kernel/table.h"
}

namespace sm90
{

using epilogue::for_each;

constexpr int WARPGROUP_THREADS = 128;
constexpr int PRODUCERS = 2, GATHERING_LANES = 64;
constexpr int QUEUE_SLOTS = 4;

/* This block's share of a tile, with all that is needed to compute it. At an edge of D, `rows` or
 * `cols` may be 0; the block then only loads for the others. */
struct work {
    sm90_task entry;
    struct tile tile;
    int32_t a_box_count, b_box_count; /* In each stage. */
    bool last;                        /* There are no more tiles, and the rest is unset. */
};

struct shared_memory {
    work queue[QUEUE_SLOTS];

    uint64_t loaded[SM90_MAX_STAGES]; /* Consumers wait for TMA, and for the fourth warp. */
    uint64_t handed[SM90_MAX_STAGES]; /* The trimmer waits for TMA, or the scaler for consumers. */
    uint64_t consumed[SM90_MAX_STAGES]; /* Producers wait for the cluster's consumers. */
    uint64_t queued[QUEUE_SLOTS];       /* All others wait for the scheduler. */
    uint64_t retired[QUEUE_SLOTS];      /* The scheduler waits for all but the producers. */
    uint64_t wanted;                    /* The scheduler waits until producers are nearly done. */
    uint64_t exchanged; /* Rank 0's scheduler waits for the others to ask, they for `ticket`. */
    int32_t ticket;

    /* The swizzle repeats every 1,024 bytes. A slim block has only the start of this. */
    alignas(1024) uint8_t ring[SM90_BUFFER_BYTES(false)];
};

constexpr unsigned shared_bytes_for(bool is_slim)
{
    return offsetof(shared_memory, ring) + SM90_BUFFER_BYTES(is_slim);
}

static_assert(shared_bytes_for(false) <= 227 << 10 && shared_bytes_for(true) <= 113 << 10,
              "a multiprocessor has no more shared memory");

/* Where a chunk of a line lies, in TMA's 128-byte swizzle. */
constexpr int CHUNK_BYTES = 16;

SM90_FUNCTION uint32_t swizzled(int line, int chunk)
{
    return line * SM90_LINE_BYTES + (chunk ^ line % 8) * CHUNK_BYTES;
}

template <int Value> struct constant {
    static constexpr int value = Value;

    constexpr SM90_FUNCTION operator int() const
    {
        return Value;
    }
};

/* Calls use(index) with the index as a constant, since registers cannot be indexed. The empty
 * instruction keeps the compiler from running every case under a predicate. */
template <int Count, int Low = 0, typename Use> SM90_FUNCTION void with_constant(int index, Use use)
{
    if constexpr (Count == 1) {
        asm volatile("");
        use(constant<Low>());
    } else if (index < Low + Count / 2) {
        with_constant<Count / 2, Low>(index, use);
    } else {
        with_constant<Count - Count / 2, Low + Count / 2>(index, use);
    }
}

/* A place in a ring of barriers. The parity flips with each lap. */
struct cursor {
    int index = 0, parity = 0;

    SM90_FUNCTION void advance(int length)
    {
        if (++index == length) {
            index = 0;
            parity ^= 1;
        }
    }
};

template <int Count> SM90_FUNCTION void barriers_init(uint64_t (&barriers)[Count], int arrivals)
{
#pragma unroll
    for (uint64_t &barrier : barriers)
        barrier_init(address_of(&barrier), arrivals);
}

/* Run by one thread of each warp. The instruction is serial within a warp, so warps share the work.
 */
template <typename Input>
SM90_FUNCTION void shared_init(shared_memory &shared, int warp, int blocks)
{
    constexpr int consumer_warps = Input::consumers * WARPGROUP_THREADS / 32;
    constexpr bool fourth_loads = Input::scaled || Input::gated;
    if (warp == 0) {
        barriers_init(shared.loaded,
                      PRODUCERS + 32 * Input::scaled + GATHERING_LANES * Input::gated);
        barriers_init(shared.consumed, consumer_warps * blocks);
    } else if (warp == 1) {
        barriers_init(shared.queued, 32);
        barriers_init(shared.retired, (consumer_warps + Input::trimmed + fourth_loads) * 32);
        barrier_init(address_of(&shared.wanted), PRODUCERS);
        barrier_init(address_of(&shared.exchanged), cluster_rank() == 0 ? max(blocks - 1, 1) : 1);
    } else if (warp == 2 && (Input::trimmed || Input::scaled)) {
        barriers_init(shared.handed, Input::trimmed ? PRODUCERS : 32 * consumer_warps);
    }
    barrier_publish_init();
}

SM90_FUNCTION int cluster_shift(const sm90_grid &grid)
{
    return grid.cluster.across + grid.cluster.down;
}

/* This block's column and row within its cluster. */
SM90_FUNCTION int2 cluster_place(const sm90_grid &grid)
{
    return {cluster_rank() & ((1 << grid.cluster.across) - 1),
            cluster_rank() >> grid.cluster.across};
}

/* With a quantised B: from a row's first line of a stage to its second. */
SM90_FUNCTION int second_line_offset(const sm90_grid &grid)
{
    return (grid.stage_bytes - grid.a_offset) / 2;
}

SM90_FUNCTION float *stage_scales(const sm90_grid &grid, shared_memory &shared, int index)
{
    return reinterpret_cast<float *>(shared.ring + (index + 1) * grid.stage_bytes -
                                     SM90_SCALES_BYTES);
}

SM90_FUNCTION const uint8_t *table_of(const sm90_grid &grid)
{
    return grid.table ? grid.table : grid.inline_table;
}

SM90_FUNCTION const uint8_t *map_of(const sm90_grid &grid, const work &work, sm90_map map)
{
    return table_of(grid) + work.entry.maps_offset + map * SM90_MAP_BYTES;
}

SM90_FUNCTION const annex &annex_of(const sm90_grid &grid, const work &work)
{
    return *reinterpret_cast<const annex *>(map_of(grid, work, SM90_ANNEX));
}

SM90_FUNCTION const work &work_wait(const shared_memory &shared, cursor slot)
{
    barrier_wait(address_of(&shared.queued[slot.index]), slot.parity);
    return shared.queue[slot.index];
}

} // namespace sm90

#endif
