/* Brings a consumer thread the scales and zero points of its two columns of a quantised B.
 *
 * They have any type, strides and alignment, so they come by plain loads. The four lanes that share
 * the columns each take one of four spans of k, and load it while the four before are in use. */
#ifndef KERNELS_SM90_KERNEL_SCALE_FEED_CUH
#define KERNELS_SM90_KERNEL_SCALE_FEED_CUH

#include "kernels/sm90/kernel/decoders.cuh"

namespace sm90
{

/* Asks L2 for all that a tile's feeds will load. A whole warp calls it. */
SM90_FUNCTION void prefetch_scales(const annex_coding &coding, sm90_codes codes, const tile &tile)
{
    constexpr int sector_bytes = 32;
    const int k = coding.col + tile.k_start, last = (k + tile.depth - 1) >> codes.group_shift;
#pragma unroll 1
    for (int which = PLANE_SCALES; which <= PLANE_ZEROS; which++) {
        if (!coding.planes[which].data)
            continue;
        const planes::matrix all(coding.planes[which], tile.group);
        const int stride = int(min(all.col_stride, int64_t(sector_bytes)));
        const int step = tile_divide(sector_bytes, stride);
#pragma unroll 1
        for (int line = lane_index(); line < tile.cols; line += 32) {
            const int row = coding.row + (tile.col + line) * coding.row_step;
            const int own = which == PLANE_ZEROS ? row >> 3 : tile_divide(row, coding.block_rows);
#pragma unroll 1
            for (int group = k >> codes.group_shift; group < last + step; group += step)
                prefetch_to_l2(all.at(own, min(group, last)));
        }
    }
}

/* A Way is a `decoding` of coded_loop.cuh. */
template <typename Pair> class scale_feed
{
  public:
    static constexpr int SPANS = 4;

    /* `col` counts from the tile's first. */
    SM90_FUNCTION scale_feed(const annex_coding &coding, sm90_codes codes, const tile &tile,
                             int col)
        : globals(coding, tile.group), any_type(uniform(int(coding.planes[PLANE_SCALES].type))),
          group_shift(codes.group_shift), last_group(coding.group_count - 1),
          has_zeros(uniform(coding.planes[PLANE_ZEROS].data != nullptr)),
          zero_base(Pair::BASE + 0x10001 * (has_zeros ? coding.zero_offset : 8)),
          scale_stride(uint32_t(coding.planes[PLANE_SCALES].col_stride)),
          zero_stride(uint32_t(coding.planes[PLANE_ZEROS].col_stride)), k(coding.col + tile.k_start)
    {
        const planes::matrix all_scales(coding.planes[PLANE_SCALES], tile.group);
        const planes::matrix all_zeros(coding.planes[PLANE_ZEROS], tile.group);
        for_each<2>([&](int lower) {
            const int line = tile.col + min(col + 8 * lower, tile.cols - 1);
            const int row = coding.row + line * coding.row_step;
            columns[lower] = {whole(all_scales.at(tile_divide(row, coding.block_rows), 0)),
                              whole(all_zeros.at(row >> 3, 0)),
                              planes::shift_of(coding.is_shuffled, row)};
        });
    }

    template <typename Way> SM90_FUNCTION void start()
    {
        k += lane_index() % SPANS * Way::span;
        load<Way>();
    }

    /* Moves on to the next SPANS, or to the first. */
    template <typename Way> SM90_FUNCTION void advance()
    {
        for (column &own : columns) {
            const float scale = Way::is_nvfp4 ? globals.apply(own.next_scale.e4m3_value())
                                              : own.next_scale.value(type<Way>());
            own.factor = Way::is_narrow ? Pair::round(scale, scale) : __float_as_uint(scale);
            own.zero = zero_base + 0x10001 * (own.next_zeros >> own.zero_shift & 15);
        }
        k += SPANS * Way::span;
        load<Way>();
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
    struct column {
        const char *scales, *zeros;
        int zero_shift;
        uint32_t factor, zero;
        uint32_t next_zeros;
        planes::pending_scale next_scale;
    } columns[2];

    const planes::globals globals;
    const int any_type, group_shift, last_group;
    const bool has_zeros;
    const uint32_t zero_base;
    const uint32_t scale_stride, zero_stride;
    uint32_t k;

    template <typename Way> SM90_FUNCTION int type() const
    {
        return Way::scale_type == ELEMENT_NONE ? any_type : int(Way::scale_type);
    }

    template <typename Way> SM90_FUNCTION void load()
    {
        const uint64_t group = min(k >> group_shift, uint32_t(last_group));
        for (column &own : columns) {
            own.next_scale.start(own.scales + group * scale_stride, type<Way>());
            if (Way::decoder::has_zeros && has_zeros)
                own.next_zeros = planes::load<uint32_t>(own.zeros + group * zero_stride);
        }
    }
};

} // namespace sm90

#endif
