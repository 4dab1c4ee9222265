/* From a consumer's finished sums to D: by TMA, or straight from the registers. */
#ifndef KERNELS_SM90_OUTPUT_CUH
#define KERNELS_SM90_OUTPUT_CUH

#include "kernels/sm90/finish.cuh"

namespace sm90
{

/* Pair i is sums 2i and 2i + 1, rounded to 16 bits. */
using thread_pairs = uint32_t[THREAD_SUMS / 2];

SM90_FUNCTION void round_to_pairs(bool bf16, const thread_sums &sums, thread_pairs &pairs)
{
    const auto round_with = [&](auto round) {
        for_each<THREAD_SUMS / 2>([&](int i) {
            const auto pair = round(__uint_as_float(sums[2 * i]), __uint_as_float(sums[2 * i + 1]));
            memcpy(&pairs[i], &pair, sizeof pair);
        });
    };
    if (bf16)
        round_with([](float low, float high) { return __floats2bfloat162_rn(low, high); });
    else
        round_with([](float low, float high) { return __floats2half2_rn(low, high); });
}

/* Stores bits_of(i) for each sum i that is inside the tile. */
template <typename Bits, typename Source>
SM90_FUNCTION void write_direct(const work &work, const fragment &at, Source bits_of)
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
        for_each<4>([&](int i) {
            if (fragment::row_of(first + i) < at.rows && fragment::col_of(i) < at.cols)
                line[fragment::row_of(i) * d.row_stride + fragment::col_of(i) * d.col_stride] =
                    Bits(bits_of(first + i));
        });
        line += 8 * d.row_stride;
    }
}

/* Stores a consumer's panel by TMA, a piece at a time. With `Holds`, the last piece stays in
 * registers until `flush`, so the next tile's loop hides the wait for the one before. */
template <typename Staging, bool Holds> class panel_writer
{
  public:
    const Staging staging;

    SM90_FUNCTION panel_writer(const uint8_t *table, const shared_memory &shared, int consumer)
        : staging(shared, consumer), table(table), consumer(consumer)
    {
    }

    SM90_FUNCTION bool holds_rows() const
    {
        return Holds && rows > 0;
    }

    template <int Count> SM90_FUNCTION void write(const work &work, const uint32_t (&words)[Count])
    {
        map_offset = uniform(work.entry.maps_offset) + 2 * SM90_MAP_BYTES;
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
        for_each<PIECE>([&](int i) { held[i] = 0; });
    }

    SM90_FUNCTION void flush()
    {
        if (holds_rows())
            store(held);
    }

    /* Shared memory must outlive the last store. */
    SM90_FUNCTION void drain()
    {
        if (Staging::leads())
            tma_store_wait();
    }

  private:
    static constexpr int PIECE = Staging::WORDS;
    const uint8_t *const table;
    const int consumer;
    int map_offset = 0, group = 0, col = 0, row = 0, rows = 0;
    bool paired = false; /* The elements have 16 bits. */
    uint32_t held[PIECE];

    SM90_FUNCTION void store(const uint32_t *words)
    {
        const int box_rows = paired ? Staging::rows_for(2) : Staging::rows_for(4),
                  count = min(rows, box_rows);
        staging.claim();
        if (paired)
            staging.put_pairs(words);
        else
            staging.visit_sums([&](int i, uint32_t address) { store_shared(address, words[i]); });
        staging.publish();
        if (Staging::leads()) {
            int4 at = {col, box_rows - count, row + count, group};
            tma_store(table + map_offset, at, staging.start);
            at.x += SM90_PANEL / 2;
            if (!paired)
                tma_store(table + map_offset, at, staging.start + Staging::HALF_BYTES);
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
    if (__builtin_expect(uniform(!work.entry.plain), false)) {
        fragment_holder<Input> holder = {work.tile, at, consumer, writer.staging, sums};
        epilogue::finish(work.entry.task, work.tile, holder);
        writer.forget();
    }

    if (uniform(type == ELEMENT_F32 || type == ELEMENT_INT32)) {
        if (by_tma)
            return writer.write(work, sums);
        write_direct<uint32_t>(work, at, [&](int i) { return sums[i]; });
    } else {
        thread_pairs pairs;
        round_to_pairs(uniform(type == ELEMENT_BF16), sums, pairs);
        if (by_tma)
            return writer.write(work, pairs);
        write_direct<uint16_t>(work, at, [&](int i) { return pairs[i / 2] >> i % 2 * 16; });
    }
}

} // namespace sm90

#endif
