/* The end of a gated tile. Both consumers have the same 64 columns: the first has B's sums, and the
 * second the gate's. They take turns with pieces of 64 rows. Each hands the other's piece over in a
 * dock, and keeps the dock that it is handed, through which its result then leaves. */
#ifndef KERNELS_SM90_KERNEL_GATE_WRITER_CUH
#define KERNELS_SM90_KERNEL_GATE_WRITER_CUH

#include "kernels/sm90/kernel/finish.cuh"
#include "kernels/sm90/kernel/pairs.cuh"

namespace sm90
{

template <typename Input> class gate_writer
{
  public:
    SM90_FUNCTION gate_writer(const sm90_grid &grid, const shared_memory &shared, int consumer)
        : grid(grid), shared(shared), consumer(consumer), side(consumer)
    {
    }

    /* A few tokens run this code once and fetch it from memory, so they have a short one. */
    SM90_FUNCTION void write(const work &work, thread_sums &sums)
    {
        if constexpr (Input::slim)
            write_pieces<SM90_SLIM_ROWS / 2, 2>(work, sums);
        else if (uniform(work.tile.rows <= TILE_ROW_STEP))
            write_pieces<TILE_ROW_STEP / 2, 2>(work, sums);
        else
            write_pieces<PIECE, THREAD_SUMS / PIECE>(work, sums);
    }

    /* Shared memory must outlive the last store. */
    SM90_FUNCTION void drain() const
    {
        if (Dock::leads())
            tma_store_wait();
    }

  private:
    static constexpr int PIECE = SM90_GATED_ROWS / 2;
    static constexpr int DOCK_BYTES = dock_for<Input>::BYTES, TRADE_BARRIER = 3;
    using Pair = typename Input::pair;
    using Dock = basic_dock<SM90_GATED_ROWS * SM90_LINE_BYTES, dock_for<Input>::BUFFER_BYTES>;

    const sm90_grid &grid;
    const shared_memory &shared;
    const int consumer;
    int side; /* Whose dock it has now. */

    SM90_FUNCTION Dock dock() const
    {
        return Dock(shared, consumer, (side + 1) * DOCK_BYTES);
    }

    /* A thread has `Count` sums of each piece, of which there are at most `Pieces`. */
    template <int Count, int Pieces>
    SM90_FUNCTION void write_pieces(const work &work, thread_sums &sums)
    {
        static_assert(Count * sizeof(float) * WARPGROUP_THREADS <= DOCK_BYTES);
        const int rows = uniform(work.tile.rows);
        const annex_gate &gate = annex_of(grid, work).gate;
        if (uniform(!work.tile.blank))
            add_bias<Count * Pieces>(consumer ? gate.bias : work.entry.task.bias, work, sums);
#pragma unroll 1
        for (int turn = 0; 2 * turn * SM90_GATED_ROWS < rows; turn++) {
            const int piece = 2 * turn + consumer;
            trade<Count, Pieces>(sums, piece ^ 1);
            if (piece * SM90_GATED_ROWS >= rows)
                break;
            float values[Count], up[Count];
            read<Pieces>(consumer == 1, sums, piece, values);
            epilogue::open_gate(uniform(int(work.entry.task.activation)), gate.limit, values);
            read<Pieces>(consumer == 0, sums, piece, up);
            epilogue::pass_gate(gate.limit, gate.offset, up, values);
            store(work, piece * SM90_GATED_ROWS, values);
        }
    }

    template <int Count>
    static SM90_FUNCTION void add_bias(const task_view &view, const work &work, thread_sums &sums)
    {
        if (uniform(!view.data))
            return;
        float bias[2];
        epilogue::load<epilogue::BY_COL>(view, work.entry.task.bias_type,
                                         fragment(work.tile, 0).columns(work.tile.group), bias);
        for_each<Count>([&](int i) {
            sums[i] = __float_as_uint(epilogue::add(__uint_as_float(sums[i]), bias[i / 2 % 2]));
        });
    }

    /* The same thread of each consumer has the same elements. */
    SM90_FUNCTION uint32_t place(int i) const
    {
        return dock().start + (i * WARPGROUP_THREADS + threadIdx.x % WARPGROUP_THREADS) * 4;
    }

    template <int Count, int Pieces> SM90_FUNCTION void trade(const thread_sums &sums, int given)
    {
        dock().claim();
        with_constant<Pieces>(given, [&](int fixed) {
            for_each<Count>([&](int i) { store_shared(place(i), sums[fixed * Count + i]); });
        });
        consumers_sync(TRADE_BARRIER); /* Each waits until the other has filled its dock. */
        side ^= 1;
    }

    template <int Pieces, int Count>
    SM90_FUNCTION void read(bool is_own, const thread_sums &sums, int piece,
                            float (&to)[Count]) const
    {
        if (is_own)
            with_constant<Pieces>(piece, [&](int fixed) {
                for_each<Count>([&](int i) { to[i] = __uint_as_float(sums[fixed * Count + i]); });
            });
        else
            for_each<Count>([&](int i) { to[i] = __uint_as_float(load_shared(place(i))); });
    }

    template <int Count>
    SM90_FUNCTION void store(const work &work, int top, const float (&values)[Count]) const
    {
        const tile &tile = work.tile;
        const int count = min(tile.rows - top, SM90_GATED_ROWS);
        uint32_t pairs[Count / 2];
        for_each<Count / 2>(
            [&](int i) { pairs[i] = Pair::round(values[2 * i], values[2 * i + 1]); });
        dock().claim();
        dock().template put_pairs<Count / 2>(pairs);
        dock().publish();
        if (Dock::leads())
            tma_store(map_of(grid, work, SM90_MAP_D),
                      {tile.col, SM90_GATED_ROWS - count, tile.row + top + count, 0}, dock().start);
    }
};

} // namespace sm90

#endif
