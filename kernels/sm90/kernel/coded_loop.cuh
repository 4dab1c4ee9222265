/* A consumer's loop over k, for a quantised B. It decodes a stage into registers, and wgmma takes
 * B from there. While one consumer decodes, the other has the tensor cores.
 *
 * Nothing is in flight between the two halves of a turn. So each is chosen by itself, and the code
 * grows with the sum of the decoders and the heights, not with their product. */
#ifndef KERNELS_SM90_KERNEL_CODED_LOOP_CUH
#define KERNELS_SM90_KERNEL_CODED_LOOP_CUH

#include "kernels/sm90/kernel/mainloop.cuh"
#include "kernels/sm90/kernel/scale_feed.cuh"

namespace sm90
{

/* A thread's part of a stage. Pair 2 eighth + lower is as decoders.cuh says. */
constexpr int STAGE_PAIRS = SM90_CODED_DEPTH / 4;
using stage_pairs = uint32_t[STAGE_PAIRS];

/* Either way there is one rounding of the f32 product, since that of two 16-bit values is exact. */
template <typename Pair, typename Value, bool Narrow>
SM90_FUNCTION uint32_t scale_pair(uint32_t codes, uint32_t factor)
{
    if constexpr (Narrow && std::is_same_v<Pair, Value>)
        return multiply_pairs<Pair>(codes, factor);
    const float2 wide = Value::widen(codes);
    const float scale = __uint_as_float(factor);
    return Pair::round(__fmul_rn(wide.x, scale), __fmul_rn(wide.y, scale));
}

template <typename Pair, typename Decoder, int Span, bool Narrow>
SM90_FUNCTION void decode_stage(const decoder_base &place, scale_feed<Pair> &scales, int stage,
                                stage_pairs &pairs)
{
    constexpr int spans = SM90_CODED_DEPTH / Span, feed_spans = scale_feed<Pair>::SPANS;
    Decoder decoder;
    static_cast<decoder_base &>(decoder) = place;
    for_each<STAGE_PAIRS>([&](int i) { pairs[i] = decoder.pair(i % 2, i / 2); });
    for_each<2 * spans>([&](int turn) {
        const int lower = turn % 2, span = turn / 2,
                  in_feed = (stage * spans + span) & (feed_spans - 1);
        if (turn == 2 * feed_spans)
            scales.advance();
        const uint32_t factor = scales.factor(lower, in_feed);
        const uint32_t zero = Decoder::has_zeros ? scales.zero(lower, in_feed) : 0;
        for_each<Span / 8>([&](int eighth) {
            uint32_t &pair = pairs[2 * (span * Span / 8 + eighth) + lower];
            if (Decoder::has_zeros)
                pair = subtract_pairs<Pair>(pair, zero);
            pair = scale_pair<Pair, typename Decoder::value, Narrow>(pair, factor);
        });
    });
}

/* Past the end of k, A is zero. B must be so too, or an infinity there would make a NaN. */
SM90_FUNCTION void clear_past(int depth, stage_pairs &pairs)
{
    const int own = depth - 2 * int(fresh_thread_index() % 4);
    for_each<STAGE_PAIRS>([&](int i) {
        const int left = own - i / 2 * 8;
        pairs[i] &= left > 1 ? ~0u : left > 0 ? 0xffff : 0;
    });
}

/* A way to decode is a decoder, and then two bits: is_fine and is_narrow. */
template <typename Pair, int Way> struct decoding {
    using decoder = decoder_at<Pair, Way / 4>;
    static constexpr int span = Way & 2 ? decoder::short_span : decoder::long_span;
    static constexpr bool is_narrow = Way & 1;
    static constexpr bool exists = !is_narrow || std::is_same_v<Pair, typename decoder::value>;
};

template <typename Input>
SM90_FUNCTION void sum_coded(const annex &annex, const work &work, int consumer, ring_reader &ring,
                             thread_sums &sums)
{
    using Pair = typename Input::pair;
    constexpr int ways = 4 * SM90_DECODER_COUNT, heights = SM90_CODED_ROWS / TILE_ROW_STEP;
    const bool is_gate = Input::gated && consumer;
    const sm90_codes codes = work.entry.codes[is_gate];
    const int way = uniform(4 * codes.decoder + 2 * codes.is_fine + codes.is_narrow);
    const int height = uniform((work.tile.rows - 1) / TILE_ROW_STEP);
    const int depth = uniform(work.tile.depth);
    const int col = consumer * SM90_PANEL + threadIdx.x / 32 % 4 * 16 + lane_index() / 4;
    int span = 0;
    with_constant<ways>(way,
                        [&](auto fixed) { span = decoding<Pair, decltype(fixed)::value>::span; });
    scale_feed<Pair> scales(is_gate ? annex.gate.coding : annex.coding, codes, work.tile,
                            col - is_gate * SM90_PANEL, span);

#pragma unroll 1
    for (int stage = 0, left = depth; left > 0; stage++, left -= SM90_CODED_DEPTH) {
        if (span < SM90_CODED_DEPTH || stage % scales.SPANS == 0)
            scales.advance();
        const int index = ring.take();
        const decoder_base place = {ring.stage_at(index), col, lane_index() % 4};
        stage_pairs pairs;
        with_constant<ways>(way, [&](auto fixed) {
            using chosen = decoding<Pair, decltype(fixed)::value>;
            if constexpr (chosen::exists && (chosen::decoder::is_k_major || !Input::gated))
                decode_stage<Pair, typename chosen::decoder, chosen::span, chosen::is_narrow>(
                    place, scales, stage, pairs);
        });
        if (left < SM90_CODED_DEPTH)
            clear_past(left, pairs);
        with_constant<heights>(height, [&](auto fixed) {
            constexpr int rows = (decltype(fixed)::value + 1) * TILE_ROW_STEP;
            wgmma_settle<STAGE_PAIRS>(pairs);
            ring.multiply_decoded<input_form<Input, 0>, rows>(sums, index, pairs);
            wgmma_wait<0>();
            wgmma_settle<rows / 2>(sums);
        });
        ring.release(index);
    }
}

} // namespace sm90

#endif
