/* Loads rows of A that a list names, which TMA cannot do. Two warps take turns with 32 rows: A's
 * producer, and the fourth warp, which does nothing else. Eight lanes copy one line.
 *
 * The barrier alone orders the copies before wgmma's reads, as it does in CUTLASS's kernels that
 * load this way. A proxy fence in the consumers' loop would wait for their loads of scales. */
#ifndef KERNELS_SM90_KERNEL_GATHERER_CUH
#define KERNELS_SM90_KERNEL_GATHERER_CUH

#include "kernels/common/kernel/start.cuh"
#include "kernels/sm90/kernel/inputs.cuh"

namespace sm90
{

template <typename Input> class gatherer
{
  public:
    /* After grid_wait. `half` is 0 for the producer. */
    SM90_FUNCTION gatherer(const work &work, const int32_t *a_rows, int half)
        : first(static_cast<const char *>(work.entry.task.a.data) + chunk() * CHUNK_BYTES),
          stride_bytes(uint32_t(work.entry.task.a.row_stride * Input::element_bytes)),
          top(32 * half), rows(uniform(work.tile.rows) - top),
          left_bytes(uniform(work.tile.depth) * Input::element_bytes)
    {
        for_each<TURNS>([&](int turn) {
            const int row = 64 * turn + lane_index();
            sources[turn] = row < rows ? a_rows[work.tile.row + top + row] : 0;
        });
    }

    /* Starts to fill its rows of the next stage. Each lane arrives at `loaded` behind its own. */
    SM90_FUNCTION void fill(const sm90_grid &grid, shared_memory &shared, cursor &stage)
    {
        const uint32_t loaded = address_of(&shared.loaded[stage.index]);
        const uint32_t to =
            address_of(shared.ring) + stage.index * grid.stage_bytes + grid.a_offset;
        barrier_wait(address_of(&shared.consumed[stage.index]), stage.parity ^ 1);
        if (left_bytes >= LINES * SM90_LINE_BYTES)
            for_each_chunk(grid, to,
                           [](uint32_t place, const char *from, int) { copy_chunk(place, from); });
        else
            for_each_chunk(grid, to, [&](uint32_t place, const char *from, int line) {
                const int left = left_bytes - line * SM90_LINE_BYTES - chunk() * CHUNK_BYTES;
                copy_chunk(place, from, min(max(left, 0), CHUNK_BYTES));
            });
        first += LINES * SM90_LINE_BYTES;
        left_bytes -= LINES * SM90_LINE_BYTES;
        copies_arrive(loaded);
        stage.advance(grid.stages);
    }

  private:
    static constexpr int TURNS = Input::slim ? 1 : SM90_MAX_ROWS / 64, LINES = Input::coded ? 2 : 1;

    const char *first;
    const uint32_t stride_bytes;
    const int top, rows;
    int left_bytes;
    uint32_t sources[TURNS]; /* Past the tile's end, a row that exists. */

    static SM90_FUNCTION int chunk()
    {
        return lane_index() % 8;
    }

    /* Calls copy(place, from, line) for this lane's, in whole steps of rows. A stage has room for
     * those, and this loop has no time for a test of each row. */
    template <typename Copy>
    SM90_FUNCTION void for_each_chunk(const sm90_grid &grid, uint32_t to, Copy copy) const
    {
        const int own = lane_index() / 8;
        const uint32_t places[] = {to + swizzled(top + own, chunk()),
                                   to + swizzled(top + own + 4, chunk())};
#pragma unroll
        for (int step = 0; step < 2 * TURNS; step++) {
            const int in_turn = step % 2 * TILE_ROW_STEP, row = step / 2 * 64 + in_turn;
            if (row >= rows)
                break;
            uint32_t source[4];
            for_each<4>([&](int i) {
                source[i] = __shfl_sync(~0u, sources[step / 2], in_turn + 4 * i + own);
            });
            for_each<4 * LINES>([&](int index) {
                const int i = index / LINES, line = index % LINES;
                copy(places[i % 2] + (row + i / 2 * 8) * SM90_LINE_BYTES +
                         line * second_line_offset(grid),
                     first + uint64_t(source[i]) * stride_bytes + line * SM90_LINE_BYTES, line);
            });
        }
    }
};

/* The fourth warp. Where TMA brings A, it only arrives for the lanes of both. */
template <typename Input> SM90_FUNCTION void gather(const sm90_grid &grid, shared_memory &shared)
{
    cursor stage;
    grid_wait();
    for (cursor slot;; slot.advance(QUEUE_SLOTS)) {
        const work &work = work_wait(shared, slot);
        if (uniform(work.last))
            return;
        const int32_t *a_rows = annex_of(grid, work).gate.a_rows;
        int left = uniform(count_stages<Input>(work.tile));
        if (left > 0 && uniform(a_rows != nullptr)) {
            gatherer<Input> rows(work, a_rows, 1);
#pragma unroll 1
            for (; left > 0; left--)
                rows.fill(grid, shared, stage);
        }
#pragma unroll 1
        for (; left > 0; left--, stage.advance(grid.stages)) {
            barrier_wait(address_of(&shared.consumed[stage.index]), stage.parity ^ 1);
            if (elect_lane())
                barrier_arrive_for(address_of(&shared.loaded[stage.index]), GATHERING_LANES);
        }
        barrier_arrive(address_of(&shared.retired[slot.index]));
    }
}

} // namespace sm90

#endif
