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
template <typename Sum>
SM90_FUNCTION void finish_in_place(const work &work, const fragment &at, thread_sums &sums)
{
    using namespace epilogue;
    const task &task = work.entry.task;
    if constexpr (std::is_same_v<Sum, int32_t>) {
        for_each<THREAD_SUMS>([&](int i) { sums[i] = __float_as_uint(float(int32_t(sums[i]))); });
    }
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

SM90_FUNCTION void round_to_pairs(int type, const thread_sums &sums, thread_pairs &pairs)
{
    const auto round_with = [&](auto round) {
        for_each<THREAD_SUMS / 2>([&](int i) {
            const auto pair = round(__uint_as_float(sums[2 * i]), __uint_as_float(sums[2 * i + 1]));
            memcpy(&pairs[i], &pair, sizeof pair);
        });
    };
    if (type == ELEMENT_BF16)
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

/* Stores a consumer's panel by TMA. Staging has room for half of the tallest tile, so the lower
 * half stays in registers until `flush`: the next tile's loop then hides the wait for the upper. */
class panel_writer
{
  public:
    SM90_FUNCTION panel_writer(uint32_t staging, int consumer)
        : staging(staging), consumer(consumer)
    {
    }

    SM90_FUNCTION bool holds_rows() const
    {
        return rows > 0;
    }

    SM90_FUNCTION void write(const work &work, const thread_pairs &pairs)
    {
        map = work.maps + 2 * SM90_MAP_BYTES;
        group = work.entry.task.d.group_stride ? work.tile.group : 0;
        col = work.tile.col + consumer * SM90_PANEL;
        row = work.tile.row;
        rows = uniform(work.tile.rows);
        store(pairs);
        for_each<HALF>([&](int i) { held[i] = pairs[HALF + i]; });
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
    static constexpr int HALF = SM90_STORE_ROWS / 4;
    const uint32_t staging;
    const int consumer;
    const uint8_t *map = nullptr;
    int group = 0, col = 0, row = 0, rows = 0;
    uint32_t held[HALF];

    static SM90_FUNCTION bool leads()
    {
        return threadIdx.x % WARPGROUP_THREADS == 0;
    }

    SM90_FUNCTION void store(const uint32_t *pairs)
    {
        const int count = min(rows, int(SM90_STORE_ROWS)), lane = lane_index();
        const int line = lane / 16 * 8 + lane % 8, chunk = threadIdx.x / 32 % 4 * 2 + lane / 8 % 2;
        const uint32_t to = staging + line * SM90_LINE_BYTES + (chunk ^ line % 8) * 16;

        /* The warpgroup waits for its last store to leave, then its leader for the new rows. */
        if (leads())
            tma_store_wait();
        warpgroup_sync(1 + consumer);
        for_each<SM90_STORE_ROWS / 16>([&](int i) {
            if (16 * i < count)
                store_transposed(to + 16 * i * SM90_LINE_BYTES, pairs + 4 * i);
        });
        tma_publish();
        warpgroup_sync(1 + consumer);
        if (leads())
            tma_store(map, {col, SM90_STORE_ROWS - count, row + count, group}, staging);
        row += count;
        rows -= count;
    }
};

template <typename Sum>
SM90_FUNCTION void write_tile(const work &work, int consumer, thread_sums &sums,
                              panel_writer &writer)
{
    const fragment at(work.tile, consumer);
    const int output = uniform(int(work.entry.output)), type = uniform(int(work.entry.task.d_type));
    const auto write_words = [&] {
        write_direct<uint32_t>(work, at, [&](int i) { return sums[i]; });
    };
    if (output == SM90_OUTPUT_GENERAL) {
        write_general<Sum>(work, at, sums);
    } else if (std::is_same_v<Sum, int32_t> && type == ELEMENT_INT32) {
        write_words();
    } else {
        finish_in_place<Sum>(work, at, sums);
        if (type == ELEMENT_F32) {
            write_words();
        } else {
            thread_pairs pairs;
            round_to_pairs(type, sums, pairs);
            if (output == SM90_OUTPUT_TMA)
                return writer.write(work, pairs);
            write_direct<uint16_t>(work, at, [&](int i) { return pairs[i / 2] >> i % 2 * 16; });
        }
    }
}

} // namespace sm90

#endif
