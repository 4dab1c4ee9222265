/* The epilogue of problem.h, on a consumer's sums where they lie. Its steps are those of
 * epilogue_run, and give the same bits. */
#ifndef KERNELS_SM90_FINISH_CUH
#define KERNELS_SM90_FINISH_CUH

#include "kernels/sm90/mainloop.cuh"
#include "kernels/sm90/staging.cuh"

namespace sm90
{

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

template <typename To, typename From> SM90_FUNCTION To same_bits(From from)
{
    To to;
    memcpy(static_cast<void *>(&to), &from, sizeof to);
    return to;
}

/* sum = step(sum, its index), for all of them. */
template <typename Step> SM90_FUNCTION void update(thread_sums &sums, Step step)
{
    for_each<THREAD_SUMS>(
        [&](int i) { sums[i] = __float_as_uint(step(__uint_as_float(sums[i]), i)); });
}

/* Calls use(index) with the index as a constant, since registers cannot be indexed. The empty
 * instruction keeps the compiler from running every case under a predicate. */
template <int Count, int Low = 0, typename Use> SM90_FUNCTION void with_constant(int index, Use use)
{
    if constexpr (Count == 1) {
        asm volatile("");
        use(Low);
    } else if (index < Low + Count / 2) {
        with_constant<Count / 2, Low>(index, use);
    } else {
        with_constant<Count / 2, Low + Count / 2>(index, use);
    }
}

/* sum = step(sum, the bits of its element), for an m×n operand. */
template <typename Bits, typename Staging, typename Step>
SM90_FUNCTION void combine_whole(const task_view &view, const tile &tile, int consumer,
                                 const Staging &staging, thread_sums &sums, Step step)
{
    constexpr int piece_rows = Staging::rows_for(sizeof(Bits)), length = piece_rows / 2;
    const int left = consumer * SM90_PANEL, rows = uniform(view.data ? tile.rows : 0);
#pragma unroll 1
    for (int top = 0; top < rows; top += piece_rows) {
        const Bits *first = static_cast<const Bits *>(view.data) + tile.group * view.group_stride +
                            (tile.row + top) * view.row_stride +
                            (tile.col + left) * view.col_stride;
        staging.fetch(first, view, min(rows - top, piece_rows), min(tile.cols - left, SM90_PANEL));
        with_constant<THREAD_SUMS / length>(top / piece_rows, [&](int piece) {
            uint32_t *own = sums + piece * length;
            if constexpr (sizeof(Bits) == 4) {
                staging.visit_sums(
                    [&](int i, uint32_t address) { own[i] = step(own[i], load_shared(address)); });
            } else {
                uint32_t pairs[Staging::WORDS];
                staging.get_pairs(pairs);
                for_each<length>(
                    [&](int i) { own[i] = step(own[i], Bits(pairs[i / 2] >> i % 2 * 16)); });
            }
        });
    }
}

/* Adds an m×n operand of the sum's own type. */
template <typename Sum, typename Staging>
SM90_FUNCTION void add_whole(const task_view &view, const tile &tile, int consumer,
                             const Staging &staging, thread_sums &sums)
{
    combine_whole<uint32_t>(view, tile, consumer, staging, sums, [](uint32_t sum, uint32_t bits) {
        return same_bits<uint32_t>(epilogue::add(same_bits<Sum>(sum), same_bits<Sum>(bits)));
    });
}

/* sum += beta * C, in f32. */
template <typename Staging>
SM90_FUNCTION void add_scaled_c(const work &work, int consumer, const Staging &staging,
                                thread_sums &sums)
{
    const task &task = work.entry.task;
    const float beta = float(task.beta);
    const auto add_as = [&](auto element) {
        using stored = decltype(element);
        using bits = std::conditional_t<sizeof(stored) == 4, uint32_t, uint16_t>;
        combine_whole<bits>(task.c, work.tile, consumer, staging, sums, [&](uint32_t sum, bits c) {
            return __float_as_uint(fma(beta, float(same_bits<stored>(c)), __uint_as_float(sum)));
        });
    };
    if (uniform(task.d_type == ELEMENT_F32))
        add_as(float());
    else if (uniform(task.d_type == ELEMENT_BF16))
        add_as(__nv_bfloat16());
    else
        add_as(__half());
}

template <typename Value, typename Step>
SM90_FUNCTION void combine_by_column(const task_view &view, int type, const tile &tile,
                                     const fragment &at, thread_sums &sums, Step step)
{
    if (uniform(!view.data))
        return;
    Value operand[2];
    epilogue::load<epilogue::BY_COL>(view, type, at.columns(tile.group), operand);
    for_each<THREAD_SUMS>([&](int i) {
        sums[i] =
            same_bits<uint32_t>(step(same_bits<Value>(sums[i]), operand[fragment::col_of(i) / 8]));
    });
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
    combine_by_column<float>(task.scale_b, ELEMENT_F32, work.tile, at, sums,
                             [](float v, float scale) { return multiply(v, scale); });
}

/* gelu and silu are too long to be spelt out for every sum, so they take 16 rows at a time. */
SM90_FUNCTION void activate_in_place(int activation, int rows, thread_sums &sums)
{
    constexpr int length = TILE_ROW_STEP / 2;
    if (activation == ACTIVATION_RELU)
        update(sums, [](float v, int) { return epilogue::relu(v); });
    if (activation <= ACTIVATION_RELU)
        return;
#pragma unroll 1
    for (int step = 0; step * TILE_ROW_STEP < rows; step++) {
        float v[length];
        with_constant<HEIGHTS>(step, [&](int fixed) {
            for_each<length>([&](int i) { v[i] = __uint_as_float(sums[fixed * length + i]); });
        });
        epilogue::activate(activation, v);
        with_constant<HEIGHTS>(step, [&](int fixed) {
            for_each<length>([&](int i) { sums[fixed * length + i] = __float_as_uint(v[i]); });
        });
    }
}

/* Leaves f32 in `sums`, or int32 for such a D. */
template <typename Input>
SM90_FUNCTION void finish_in_place(const work &work, int consumer,
                                   const staging_for<Input> &staging, thread_sums &sums)
{
    using namespace epilogue;
    using sum = typename Input::sum;
    constexpr bool integer = std::is_same_v<sum, int32_t>;
    const fragment at(work.tile, consumer);
    const task &task = work.entry.task;
    const tile &tile = work.tile;
    const auto plus = [](auto a, auto b) { return add(a, b); };
    add_whole<sum>(task.carry, tile, consumer, staging, sums);

    const bool real = !integer || uniform(task.d_type != ELEMENT_INT32),
               blank = uniform(tile.blank);
    if (!real && !blank) {
        add_whole<sum>(task.c, tile, consumer, staging, sums);
        combine_by_column<sum>(task.bias, ELEMENT_INT32, tile, at, sums, plus);
    }
    if (integer && real)
        for_each<THREAD_SUMS>([&](int i) { sums[i] = __float_as_uint(float(int32_t(sums[i]))); });
    if (!real || blank)
        return;
    if (uniform(tile.depth > 0))
        scale_in_place(work, at, sums);
    add_scaled_c(work, consumer, staging, sums);
    combine_by_column<float>(task.bias, task.bias_type, tile, at, sums, plus);
    activate_in_place(uniform(int(task.activation)), uniform(tile.rows), sums);
}

} // namespace sm90

#endif
