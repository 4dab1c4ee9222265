/* From a consumer's sums to D, by the three ways of enum sm90_output. */
#ifndef KERNELS_SM90_OUTPUT_CUH
#define KERNELS_SM90_OUTPUT_CUH

#include "kernels/common/epilogue.cuh"
#include "kernels/sm90/mainloop.cuh"

namespace sm90
{

using epilogue::for_each;

/* Where this thread's sums are in the tile, as thread_sums describes. */
struct fragment {
    int top, left;  /* Of sum 0, in D. */
    int rows, cols; /* From there to the tile's edges. */

    SM90_FUNCTION fragment(const tile &tile, int consumer)
    {
        const int down = lane_index() % 4 * 2;
        const int across = consumer * SM90_PANEL + threadIdx.x / 32 % 4 * 16 + lane_index() / 4;
        top = tile.row + down;
        left = tile.col + across;
        rows = tile.rows - down;
        cols = tile.cols - across;
    }

    static constexpr SM90_FUNCTION int row_of(int sum)
    {
        return sum / 4 * 8 + sum % 2;
    }

    static constexpr SM90_FUNCTION int col_of(int sum)
    {
        return sum / 2 % 2 * 8;
    }

    /* The thread's two columns. */
    SM90_FUNCTION element_run columns(int group) const
    {
        return {group, top, left, 0, 8, (cols > 0) + (cols > 8)};
    }
};

template <typename Sum> SM90_FUNCTION Sum from_bits(uint32_t bits)
{
    if constexpr (std::is_same_v<Sum, float>)
        return __uint_as_float(bits);
    else
        return Sum(bits);
}

/* A run is every eighth row of one column. Registers cannot be indexed, so a chain of tests copies
 * each run out for the one copy of the epilogue. */
template <typename Sum>
SM90_FUNCTION void write_general(const work &work, const fragment &at, const thread_sums &sums)
{
    constexpr int length = 8, runs = THREAD_SUMS / length;
    const auto first_sum = [](int run) { return run / 4 * 4 * length + run % 4; };
#pragma unroll 1
    for (int run = 0; run < runs; run++) {
        const int row = fragment::row_of(first_sum(run)), col = fragment::col_of(first_sum(run));
        if (row >= at.rows || col >= at.cols)
            continue;
        Sum values[length];
        for_each<runs>([&](int candidate) {
            if (candidate == run)
                for_each<length>(
                    [&](int i) { values[i] = from_bits<Sum>(sums[first_sum(candidate) + 4 * i]); });
        });
        const int count = tile_cover(at.rows - row, 8);
        epilogue_run(work.entry.task, work.tile,
                     {work.tile.group, at.top + row, at.left + col, 8, 0, count}, values);
    }
}

/* sum = step(sum, its index), for all of them. */
template <typename Step> SM90_FUNCTION void update(thread_sums &sums, Step step)
{
    for_each<THREAD_SUMS>(
        [&](int i) { sums[i] = __float_as_uint(step(__uint_as_float(sums[i]), i)); });
}

SM90_FUNCTION void scale_in_place(const work &work, const fragment &at, thread_sums &sums)
{
    using namespace epilogue;
    const task &task = work.entry.task;
    const float alpha = float(task.alpha);
    if (alpha != 1)
        update(sums, [&](float v, int) { return multiply(v, alpha); });
    if (const float *scales = static_cast<const float *>(task.scale_a.data)) {
        const int64_t stride = task.scale_a.row_stride;
        if (stride == 0) {
            const float scale = *scales;
            update(sums, [&](float v, int) { return multiply(v, scale); });
        } else {
            update(sums, [&](float v, int i) {
                const int row = at.top + min(fragment::row_of(i), at.rows - 1);
                return multiply(v, scales[row * stride]);
            });
        }
    }
    if (task.scale_b.data) {
        float scales[2];
        load<BY_COL>(task.scale_b, ELEMENT_F32, at.columns(work.tile.group), scales);
        update(sums, [&](float v, int i) { return multiply(v, scales[fragment::col_of(i) / 8]); });
    }
}

/* The steps of epilogue_run that need no more than a value for each row and column. */
SM90_FUNCTION void finish_in_place(const work &work, const fragment &at, thread_sums &sums)
{
    using namespace epilogue;
    const task &task = work.entry.task;
    if (work.tile.depth > 0)
        scale_in_place(work, at, sums);
    if (task.bias.data && !work.tile.blank) {
        float bias[2];
        load<BY_COL>(task.bias, task.bias_type, at.columns(work.tile.group), bias);
        update(sums, [&](float v, int i) { return add(v, bias[fragment::col_of(i) / 8]); });
    }
    if (task.activation == ACTIVATION_RELU)
        update(sums, [](float v, int) { return relu(v); });
}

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

/* Stores a consumer's panel by TMA, in pieces of 32 registers from each thread: 128 rows of 16-bit
 * elements, or 64 rows of 32-bit ones. Staging has room for one piece. With `Holds`, the last piece
 * stays in registers until `flush`, so the next tile's loop hides the wait for the one before. */
template <bool Holds> class panel_writer
{
  public:
    SM90_FUNCTION panel_writer(const uint8_t *table, uint32_t staging, int consumer)
        : table(table), staging(staging), consumer(consumer)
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
        wide = Count == THREAD_SUMS;
        for_each<Count / PIECE - Holds>([&](int piece) {
            if (rows > 0)
                store(words + piece * PIECE);
        });
        if (Holds)
            for_each<PIECE>([&](int i) { held[i] = words[Count - PIECE + i]; });
    }

    SM90_FUNCTION void flush()
    {
        if (holds_rows())
            store(held);
    }

    /* Shared memory must outlive the last store. */
    SM90_FUNCTION void drain()
    {
        if (leads())
            tma_store_wait();
    }

  private:
    static constexpr int PIECE = SM90_STAGING_BYTES / WARPGROUP_THREADS / 4;
    static constexpr int WIDE_BOX_COLS = SM90_LINE_BYTES / 4,
                         WIDE_BOX_BYTES = SM90_STAGING_BYTES / 2;
    const uint8_t *const table;
    const uint32_t staging;
    const int consumer;
    int map_offset = 0, group = 0, col = 0, row = 0, rows = 0;
    bool wide = false; /* 32-bit elements, which take two boxes side by side. */
    uint32_t held[PIECE];

    static SM90_FUNCTION bool leads()
    {
        return threadIdx.x % WARPGROUP_THREADS == 0;
    }

    SM90_FUNCTION void stage_pairs(const uint32_t *pairs) const
    {
        const int lane = lane_index(), warp = threadIdx.x / 32 % 4;
        const uint32_t to = staging + swizzled(lane / 16 * 8 + lane % 8, warp * 2 + lane / 8 % 2);
        for_each<PIECE / 4>(
            [&](int i) { store_transposed(to + 16 * i * SM90_LINE_BYTES, pairs + 4 * i); });
    }

    SM90_FUNCTION void stage_sums(const uint32_t *sums) const
    {
        const int lane = lane_index(), warp = threadIdx.x / 32 % 4;
        const uint32_t box = staging + warp / 2 * WIDE_BOX_BYTES + lane / 4 % 4 * 4;
        for_each<4>([&](int first) {
            const int chunk = warp % 2 * 4 + fragment::col_of(first) / 4 + lane / 16;
            const uint32_t to = box + swizzled(lane % 4 * 2 + fragment::row_of(first), chunk);
            for_each<PIECE / 4>(
                [&](int i) { store_word(to + 8 * i * SM90_LINE_BYTES, sums[first + 4 * i]); });
        });
    }

    SM90_FUNCTION void store(const uint32_t *words)
    {
        const int box_rows = wide ? 2 * PIECE : 4 * PIECE, count = min(rows, box_rows);

        /* The warpgroup waits for its last store to leave, then its leader for the new rows. */
        drain();
        warpgroup_sync(1 + consumer);
        if (wide)
            stage_sums(words);
        else
            stage_pairs(words);
        tma_publish();
        warpgroup_sync(1 + consumer);
        if (leads()) {
            int4 at = {col, box_rows - count, row + count, group};
            tma_store(table + map_offset, at, staging);
            at.x += WIDE_BOX_COLS;
            if (wide)
                tma_store(table + map_offset, at, staging + WIDE_BOX_BYTES);
        }
        row += count;
        rows -= count;
    }
};

template <typename Sum, typename Writer>
SM90_FUNCTION void write_tile(const work &work, int consumer, thread_sums &sums, Writer &writer)
{
    const fragment at(work.tile, consumer);
    const int type = work.entry.task.d_type;
    const bool by_tma = uniform(work.entry.output == SM90_OUTPUT_TMA);
    if (uniform(work.entry.output == SM90_OUTPUT_GENERAL))
        return write_general<Sum>(work, at, sums);

    if (std::is_same_v<Sum, int32_t> && uniform(type != ELEMENT_INT32))
        for_each<THREAD_SUMS>([&](int i) { sums[i] = __float_as_uint(float(int32_t(sums[i]))); });
    if (uniform(!work.entry.plain))
        finish_in_place(work, at, sums);

    if (uniform(type == ELEMENT_F32 || type == ELEMENT_INT32)) {
        if (by_tma)
            return writer.write(work, sums);
        return write_direct<uint32_t>(work, at, [&](int i) { return sums[i]; });
    }
    thread_pairs pairs;
    round_to_pairs(uniform(type == ELEMENT_BF16), sums, pairs);
    if (by_tma)
        return writer.write(work, pairs);
    write_direct<uint16_t>(work, at, [&](int i) { return pairs[i / 2] >> i % 2 * 16; });
}

} // namespace sm90

#endif
