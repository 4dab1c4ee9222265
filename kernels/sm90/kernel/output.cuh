/* From a consumer's finished sums to D: by TMA, or straight from the registers. */
#ifndef KERNELS_SM90_KERNEL_OUTPUT_CUH
#define KERNELS_SM90_KERNEL_OUTPUT_CUH

#include "kernels/sm90/kernel/pairs.cuh"
#include "kernels/sm90/kernel/sifting.cuh"

namespace sm90
{

/* Pair i is sums 2i and 2i + 1, rounded to 16 bits. */
using thread_pairs = uint32_t[THREAD_SUMS / 2];

template <typename Pair>
SM90_FUNCTION void round_to_pairs(const thread_sums &sums, thread_pairs &pairs)
{
    for_each<THREAD_SUMS / 2>([&](int i) {
        pairs[i] = Pair::round(__uint_as_float(sums[2 * i]), __uint_as_float(sums[2 * i + 1]));
    });
}

/* Stores bits_of(i) for each sum i that is inside the tile, and in one of the `patches`. */
template <typename Bits, typename Source>
SM90_FUNCTION void write_direct(const work &work, const fragment &at, uint32_t patches,
                                Source bits_of)
{
    const task_view d = work.entry.task.d;
    const int tile_rows = work.tile.rows;
    Bits *line = static_cast<Bits *>(d.data) + work.tile.group * d.group_stride +
                 at.top * d.row_stride + at.left * d.col_stride;
    __builtin_assume(__isGlobal(line));
#pragma unroll
    for (int first = 0; first < THREAD_SUMS; first += 4) {
        if (first % 8 == 0 && fragment::row_of(first) >= tile_rows)
            break;
        if (patches >> first / 4 & 1)
            for_each<4>([&](int i) {
                if (fragment::row_of(first + i) < at.rows && fragment::col_of(i) < at.cols)
                    line[fragment::row_of(i) * d.row_stride + fragment::col_of(i) * d.col_stride] =
                        Bits(bits_of(first + i));
            });
        line += 8 * d.row_stride;
    }
}

/* Stores a consumer's panel by TMA, a piece at a time. With `Holds`, the last piece stays in
 * registers until `work_off`, so the next tile's loop hides the wait for the one before. That piece
 * may also leave its activation until then, when the other consumer keeps the tensor cores busy. */
template <typename Dock, bool Holds> class panel_writer
{
  public:
    const Dock dock;

    SM90_FUNCTION panel_writer(const sm90_grid &grid, const shared_memory &shared, int consumer)
        : dock(shared, consumer, (consumer + 1) * Dock::BYTES), table(table_of(grid)),
          consumer(consumer)
    {
    }

    SM90_FUNCTION bool holds_rows() const
    {
        return Holds && rows > 0;
    }

    /* The rows whose activation cannot wait. */
    static SM90_FUNCTION int urgent_rows(const work &work)
    {
        const task &task = work.entry.task;
        const bool may_wait = Holds && task.activation > ACTIVATION_RELU && !work.tile.blank &&
                              work.entry.store_rows == Dock::rows_for(2);
        return uniform(may_wait ? min(work.tile.rows, Dock::rows_for(2)) : work.tile.rows);
    }

    /* After `write`, for a tile that has more than its urgent rows. */
    SM90_FUNCTION void hold_sums(const work &work, const thread_sums &sums)
    {
        activation = uniform(int(work.entry.task.activation));
        is_bf16 = uniform(work.entry.task.d_type == ELEMENT_BF16);
        for_each<2 * PIECE>([&](int i) { held[i] = sums[THREAD_SUMS - 2 * PIECE + i]; });
    }

    template <int Count> SM90_FUNCTION void write(const work &work, const uint32_t (&words)[Count])
    {
        map_offset = uniform(work.entry.maps_offset) + SM90_MAP_D * SM90_MAP_BYTES;
        group = uniform(work.entry.task.d.group_stride ? work.tile.group : 0);
        col = uniform(work.tile.col) + consumer * SM90_PANEL;
        row = uniform(work.tile.row);
        rows = uniform(work.tile.rows);
        paired = Count < THREAD_SUMS;
        for_each<Count / PIECE - Holds>([&](int piece) {
            if (rows > 0)
                store(words + piece * PIECE);
        });
        if (Holds)
            for_each<PIECE>([&](int i) { held[i] = words[Count - PIECE + i]; });
    }

    /* While it holds no rows. Tells the compiler that the code before may use their registers. */
    SM90_FUNCTION void forget()
    {
        for_each<2 * PIECE>([&](int i) { held[i] = 0; });
    }

    /* While it holds rows. It stores them, or if they await their activation, does a turn of that.
     */
    SM90_FUNCTION void work_off()
    {
        if (activation == ACTIVATION_NONE)
            return store(held);
        if (turn == 0)
            dock.claim();
        put_activated();
        if (++turn * TURN_ROWS < rows)
            return;
        send();
        activation = ACTIVATION_NONE;
        turn = 0;
    }

    /* Shared memory must outlive the last store. */
    SM90_FUNCTION void drain()
    {
        if (Dock::leads())
            tma_store_wait();
    }

  private:
    static constexpr int PIECE = Dock::WORDS, TURN_ROWS = 32;
    const uint8_t *const table;
    const int consumer;
    int map_offset = 0, group = 0, col = 0, row = 0, rows = 0;
    bool paired = false;              /* The elements have 16 bits. */
    int activation = ACTIVATION_NONE; /* Unless `held` has sums, and not the piece's words. */
    int turn = 0;
    bool is_bf16 = false;
    uint32_t held[2 * PIECE];

    SM90_FUNCTION void put_activated() const
    {
        constexpr int length = TURN_ROWS / 2;
        float v[length];
        uint32_t pairs[length / 2];
        with_constant<2 * PIECE / length>(turn, [&](int fixed) {
            for_each<length>([&](int i) { v[i] = __uint_as_float(held[fixed * length + i]); });
        });
        epilogue::activate(activation, v);
        for_each<length / 2>([&](int i) {
            pairs[i] = is_bf16 ? bf16_pair::round(v[2 * i], v[2 * i + 1])
                               : f16_pair::round(v[2 * i], v[2 * i + 1]);
        });
        dock.template put_pairs<length / 2>(pairs, turn * TURN_ROWS);
    }

    SM90_FUNCTION void store(const uint32_t *words)
    {
        dock.claim();
        if (paired)
            dock.put_pairs(words);
        else
            dock.visit_sums([&](int i, uint32_t address) { store_shared(address, words[i]); });
        send();
    }

    /* The dock has the next piece. */
    SM90_FUNCTION void send()
    {
        const int box_rows = paired ? Dock::rows_for(2) : Dock::rows_for(4),
                  count = min(rows, box_rows);
        dock.publish();
        if (Dock::leads()) {
            int4 at = {col, box_rows - count, row + count, group};
            tma_store(table + map_offset, at, dock.start);
            at.x += SM90_PANEL / 2;
            if (!paired)
                tma_store(table + map_offset, at, dock.start + Dock::HALF_BYTES);
        }
        row += count;
        rows -= count;
    }
};

template <typename Input, typename Writer>
SM90_FUNCTION void write_tile(const work &work, int consumer, thread_sums &sums, Writer &writer)
{
    const fragment at(work.tile, consumer);
    const int type = work.entry.task.d_type;
    const bool by_tma = uniform(work.entry.store_rows > 0);
    bool waits = false;
    if (!Input::lean && __builtin_expect(uniform(!work.entry.plain), false)) {
        const int urgent_rows = writer.urgent_rows(work);
        fragment_holder<Input> holder = {work.tile, at, consumer, urgent_rows, writer.dock, sums};
        waits = uniform(urgent_rows < work.tile.rows);
        epilogue::finish(work.entry.task, work.tile, holder);
        writer.forget();
    }

    if (uniform(type == ELEMENT_F32 || type == ELEMENT_INT32)) {
        if (by_tma)
            return writer.write(work, sums);
        uint32_t patches = ~0u;
        if (!Input::lean && Input::consumers == 2 && uniform(work.entry.task.sieve.bars != nullptr))
            patches = sift(work, at, sums);
        if (patches)
            write_direct<uint32_t>(work, at, patches, [&](int i) { return sums[i]; });
    } else {
        thread_pairs pairs;
        if (uniform(type == ELEMENT_BF16))
            round_to_pairs<bf16_pair>(sums, pairs);
        else
            round_to_pairs<f16_pair>(sums, pairs);
        if (by_tma) {
            writer.write(work, pairs);
            if (waits)
                writer.hold_sums(work, sums);
            return;
        }
        write_direct<uint16_t>(work, at, ~0u, [&](int i) { return pairs[i / 2] >> i % 2 * 16; });
    }
}

/* A slim block has no registers for the above, and few sums. It takes a row of them at a time. */
SM90_FUNCTION void write_slim_tile(const work &work, int consumer, const thread_sums &sums)
{
    constexpr int turns = SM90_SLIM_ROWS / 4;
    const fragment at(work.tile, consumer);
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        const int row = turn / 2 * 8 + turn % 2;
        if (row >= at.rows)
            break;
        float v[2];
        with_constant<turns>(turn, [&](int fixed) {
            for_each<2>(
                [&](int i) { v[i] = __uint_as_float(sums[fixed / 2 * 4 + 2 * i + fixed % 2]); });
        });
        element_run run = at.columns(work.tile.group);
        run.row += row;
        epilogue_run(work.entry.task, work.tile, run, v);
    }
}

} // namespace sm90

#endif
