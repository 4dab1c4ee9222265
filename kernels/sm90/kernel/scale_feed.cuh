/* Brings a consumer thread the scales and zero points of its two columns of a quantised B.
 *
 * They have any type, strides and alignment, so they come by plain loads. The four lanes that share
 * the columns each take one of four spans of k. A load into a register cannot be left in flight,
 * since the decoder's own loads would wait for it. So L2 is asked for them ahead. */
#ifndef KERNELS_SM90_KERNEL_SCALE_FEED_CUH
#define KERNELS_SM90_KERNEL_SCALE_FEED_CUH

#include "kernels/sm90/kernel/decoders.cuh"

namespace sm90
{

template <typename Pair> class scale_feed
{
  public:
    static constexpr int SPANS = 4;

    /* `col` counts from the tile's first. */
    SM90_FUNCTION scale_feed(const annex_coding &coding, sm90_codes codes, const tile &tile,
                             int col, int span)
        : globals(coding, tile.group), type(uniform(int(coding.planes[PLANE_SCALES].type))),
          group_shift(codes.group_shift), last_group(coding.group_count - 1), step(SPANS * span),
          is_narrow(uniform(codes.is_narrow)),
          has_zeros(uniform(coding.planes[PLANE_ZEROS].data != nullptr)),
          zero_base(Pair::BASE + 0x10001 * (has_zeros ? coding.zero_offset : 8)),
          scale_stride(coding.planes[PLANE_SCALES].col_stride),
          zero_stride(coding.planes[PLANE_ZEROS].col_stride),
          k(coding.col + tile.k_start + lane_index() % SPANS * span)
    {
        const planes::matrix all_scales(coding.planes[PLANE_SCALES], tile.group);
        const planes::matrix all_zeros(coding.planes[PLANE_ZEROS], tile.group);
        for_each<2>([&](int lower) {
            const int line = tile.col + min(col + 8 * lower, tile.cols - 1);
            const int row = coding.row + line * coding.row_step;
            columns[lower] = {all_scales.at(tile_divide(row, coding.block_rows), 0),
                              all_zeros.at(row >> 3, 0), planes::shift_of(coding.is_shuffled, row)};
        });
#pragma unroll 1
        for (int turn = 1; turn < AHEAD; turn++)
            prefetch(group_at(turn));
    }

    /* Moves on to the next SPANS, or to the first. */
    SM90_FUNCTION void advance()
    {
        const uint32_t group = group_at(0);
        uint32_t words[2] = {};
        float scales[2];
        if (has_zeros)
            for_each<2>([&](int i) {
                words[i] = planes::load<uint32_t>(columns[i].zeros + group * zero_stride);
            });
        prefetch(group_at(AHEAD));
        planes::with_kind(type, [&](auto kind) {
            for_each<2>([&](int i) {
                scales[i] = kind.value(kind.load_bits(columns[i].scales + group * scale_stride));
            });
        });
        k += step;
        for_each<2>([&](int i) {
            columns[i].zero = zero_base + 0x10001 * (words[i] >> columns[i].zero_shift & 15);
        });
        if (is_narrow)
            for_each<2>([&](int i) { columns[i].factor = Pair::round(scales[i], scales[i]); });
        else
            for_each<2>(
                [&](int i) { columns[i].factor = __float_as_uint(globals.apply(scales[i])); });
    }

    /* A pair where the weight is narrow, and else an f32. */
    SM90_FUNCTION uint32_t factor(int lower, int span) const
    {
        return __shfl_sync(~0u, columns[lower].factor, span, SPANS);
    }

    /* A pair, Pair::BASE too large. */
    SM90_FUNCTION uint32_t zero(int lower, int span) const
    {
        return __shfl_sync(~0u, columns[lower].zero, span, SPANS);
    }

  private:
    static constexpr int AHEAD = 3; /* Calls of advance. */

    struct column {
        const char *scales, *zeros;
        int zero_shift;
        uint32_t factor, zero;
    } columns[2];

    const planes::globals globals;
    const int type, group_shift, last_group, step;
    const bool is_narrow, has_zeros;
    const uint32_t zero_base;
    const int64_t scale_stride, zero_stride;
    uint32_t k;

    SM90_FUNCTION uint32_t group_at(int turn) const
    {
        return min((k + turn * step) >> group_shift, uint32_t(last_group));
    }

    SM90_FUNCTION void prefetch(uint32_t group) const
    {
        for (const column &each : columns) {
            prefetch_to_l2(each.scales + group * scale_stride);
            if (has_zeros)
                prefetch_to_l2(each.zeros + group * zero_stride);
        }
    }
};

} // namespace sm90

#endif
