/* A consumer's loop over k, for a quantised B. It decodes a stage into registers, and wgmma takes
 * B from there. It unpacks the next stage's codes meanwhile, and scales them while the other
 * consumer has the tensor cores.
 *
 * A scheduler has only two of these warps, so it cannot hide the wait for a branch. Each way to
 * decode therefore gets its own copy of the loop, and the heights within it go in long steps. */
#ifndef KERNELS_SM90_KERNEL_CODED_LOOP_CUH
#define KERNELS_SM90_KERNEL_CODED_LOOP_CUH

#include "kernels/sm90/kernel/mainloop.cuh"
#include "kernels/sm90/kernel/scale_feed.cuh"

namespace sm90
{

/* A thread's part of a stage. Pair 2 eighth + lower is as decoders.cuh says. */
constexpr int STAGE_PAIRS = SM90_CODED_DEPTH / 4;
using stage_pairs = uint32_t[STAGE_PAIRS];

/* A way to decode is a decoder, and then a bit for is_narrow. */
template <typename Pair, int Way> struct decoding {
    using decoder = decoder_at<Pair, Way / 2>;
    static constexpr bool is_narrow = Way % 2;
    static constexpr bool is_mxfp4 = Way / 2 == SM90_MXFP4, is_nvfp4 = Way / 2 == SM90_NVFP4;
    static constexpr int span = is_nvfp4 ? SM90_SPAN / 2 : SM90_SPAN; /* Of k, with one scale. */

    /* ELEMENT_NONE where it may be any. */
    static constexpr element scale_type = is_mxfp4    ? ELEMENT_E8M0
                                          : is_nvfp4  ? ELEMENT_E4M3
                                          : is_narrow ? Pair::ELEMENT
                                                      : ELEMENT_NONE;

    /* As sm90_describe_codes chooses them. */
    static constexpr bool exists =
        is_mxfp4 ? is_narrow == (Pair::ELEMENT == ELEMENT_BF16) : !is_narrow || decoder::has_zeros;
};

/* Either way there is one rounding of the f32 product, since that of two 16-bit values is exact. */
template <typename Pair, typename Way>
SM90_FUNCTION uint32_t scale_pair(uint32_t codes, uint32_t factor)
{
    if constexpr (Way::is_narrow)
        return multiply_pairs<Pair>(codes, factor);
    const float2 wide = Way::decoder::value::widen(codes);
    const float scale = __uint_as_float(factor);
    return Pair::round(__fmul_rn(wide.x, scale), __fmul_rn(wide.y, scale));
}

template <typename Way, typename Pair>
SM90_FUNCTION void scale_stage(const stage_pairs &codes, scale_feed<Pair> &scales,
                               stage_pairs &pairs)
{
    constexpr bool has_zeros = Way::decoder::has_zeros;
    constexpr int feed_spans = scale_feed<Pair>::SPANS;
    for_each<2 * SM90_CODED_DEPTH / Way::span>([&](int turn) {
        const int lower = turn % 2, span = turn / 2;
        if (turn % (2 * feed_spans) == 0)
            scales.template advance<Way>();
        const uint32_t factor = scales.factor(lower, span % feed_spans);
        const uint32_t zero = has_zeros ? scales.zero(lower, span % feed_spans) : 0;
        for_each<Way::span / 8>([&](int eighth) {
            const int i = 2 * (span * Way::span / 8 + eighth) + lower;
            pairs[i] = scale_pair<Pair, Way>(
                has_zeros ? subtract_pairs<Pair>(codes[i], zero) : codes[i], factor);
        });
    });
}

/* Past the end of k, A is zero. B must be so too, or an infinity there would make a NaN. */
SM90_FUNCTION void clear_past(int depth, stage_pairs &pairs)
{
    const int own_bits = 16 * (depth - 2 * int(fresh_thread_index() % 4));
    for_each<STAGE_PAIRS>(
        [&](int i) { pairs[i] &= __funnelshift_lc(~0u, 0, max(own_bits - i / 2 * 8 * 16, 0)); });
}

/* The thread's column in the block, and its lane among the four that share it. */
SM90_FUNCTION int2 find_place(int consumer)
{
    const int thread = fresh_thread_index() % WARPGROUP_THREADS;
    return {consumer * SM90_PANEL + thread / 32 * 16 + thread % 32 / 4, thread % 4};
}

/* Takes the next stage, and gives its index. */
template <typename Decoder>
SM90_FUNCTION int unpack_stage(ring_reader &ring, int2 place, stage_pairs &codes)
{
    const int index = ring.take();
    Decoder decoder;
    static_cast<decoder_base &>(decoder) = {ring.stage_at(index), place.x, place.y};
    for_each<STAGE_PAIRS>([&](int i) { codes[i] = decoder.pair(i % 2, i / 2); });
    return index;
}

/* The shortest tiles have the least time for branches, so they are tested for first. */
template <typename Input>
SM90_FUNCTION void multiply_stage(const ring_reader &ring, int index, int height,
                                  stage_pairs &pairs, thread_sums &sums)
{
    const auto multiply = [&](auto fixed) {
        constexpr int rows = (decltype(fixed)::value + 1) * SM90_CODED_ROW_STEP;
        wgmma_settle<STAGE_PAIRS>(pairs);
        ring.multiply_decoded<input_form<Input, 0>, rows>(sums, index, pairs);
    };
    if (Input::slim || height == 0)
        multiply(constant<0>());
    else
        with_constant<SM90_CODED_ROWS / SM90_CODED_ROW_STEP - 1, 1>(height, multiply);
}

/* A slim block has no registers to unpack ahead, and has other warps to fill the wait. */
template <typename Input, typename Way>
SM90_FUNCTION void sum_decoded(ring_reader &ring, scale_feed<typename Input::pair> &scales,
                               int2 place, int depth, int height, thread_sums &sums)
{
    stage_pairs codes, pairs;
    scales.template start<Way>();
    const auto unpack = [&] { return unpack_stage<typename Way::decoder>(ring, place, codes); };
    int next = Input::slim ? 0 : unpack();
#pragma unroll 1
    do {
        const int index = Input::slim ? unpack() : next;
        scale_stage<Way>(codes, scales, pairs);
        if (__builtin_expect(depth < SM90_CODED_DEPTH, false))
            clear_past(depth, pairs);
        multiply_stage<Input>(ring, index, height, pairs, sums);
        depth -= SM90_CODED_DEPTH;
        if (!Input::slim && depth > 0)
            next = unpack();
        wgmma_wait<0>();
        wgmma_settle<(Input::slim ? SM90_SLIM_ROWS : SM90_CODED_ROWS) / 2>(sums);
        ring.release(index);
    } while (depth > 0);
}

/* Rows past the tile's end only reach sums that are never stored. */
template <typename Input>
SM90_FUNCTION void sum_coded(const annex &annex, const work &work, int consumer, ring_reader &ring,
                             thread_sums &sums)
{
    using Pair = typename Input::pair;
    const bool is_gate = Input::gated && consumer;
    const sm90_codes codes = work.entry.codes[is_gate];
    const int way = uniform(2 * codes.decoder + codes.is_narrow);
    const int height = uniform((work.tile.rows - 1) / SM90_CODED_ROW_STEP);
    const int depth = uniform(work.tile.depth);
    scale_feed<Pair> scales(is_gate ? annex.gate.coding : annex.coding, codes, work.tile,
                            find_place(consumer - is_gate).x);

    with_constant<2 * SM90_DECODER_COUNT>(way, [&](auto fixed_way) {
        using Way = decoding<Pair, decltype(fixed_way)::value>;
        if constexpr (Way::exists && (Way::decoder::is_k_major || !Input::gated))
            sum_decoded<Input, Way>(ring, scales, find_place(consumer), depth, height, sums);
    });
}

} // namespace sm90

#endif
