/* Puts a consumer's finished scores through the task's sieve. A warp's columns are those of one
 * patch, so it needs no other warp. */
#ifndef KERNELS_SM90_KERNEL_SIFTING_CUH
#define KERNELS_SM90_KERNEL_SIFTING_CUH

#include "kernels/sm90/kernel/finish.cuh"

namespace sm90
{

constexpr int TILE_PATCHES = SM90_MAX_ROWS / SIEVE_ROWS;
static_assert(TILE_PATCHES == 32 && SIEVE_ROWS == 8 && SIEVE_COLS == 16);

/* Gives a bit for each patch in which this thread has a score that may beat its bar. */
template <typename MayBeat>
SM90_FUNCTION uint32_t find_hits(const float *bars, int tile_rows, const fragment &at,
                                 const thread_sums &sums, MayBeat may_beat)
{
    constexpr int together = 8; /* Patches whose bars are on their way at once. */
    const float2 *own = reinterpret_cast<const float2 *>(bars + at.top);
    uint32_t hits = 0;
    __builtin_assume(__isGlobal(own));
#pragma unroll
    for (int first = 0; first < TILE_PATCHES; first += together) {
        if (first * SIEVE_ROWS >= tile_rows)
            break;
        for_each<together>([&](int i) {
            const int patch = first + i, row = patch * SIEVE_ROWS;
            const float2 bar = row < at.rows ? own[row / 2] : float2{};
            const auto beats = [&](int r, float limit) {
                return (row + r < at.rows) & may_beat(__uint_as_float(sums[4 * patch + r]),
                                                      __uint_as_float(sums[4 * patch + 2 + r]),
                                                      limit);
            };
            hits |= uint32_t(beats(0, bar.x) | beats(1, bar.y)) << patch;
        });
    }
    return hits;
}

/* Writes the marks, and gives a bit for each patch that is to be stored. */
SM90_FUNCTION uint32_t sift(const work &work, const fragment &at, const thread_sums &sums)
{
    const sieve &sieve = work.entry.task.sieve;
    const int rows = uniform(work.tile.rows), lane = lane_index();
    const auto has_larger = [](float a, float b, float bar) { return !(fmaxf(a, b) <= bar); };
    const auto has_smaller = [](float a, float b, float bar) { return !(fminf(a, b) >= bar); };
    const uint32_t hits = __reduce_or_sync(
        ~0u, uniform(sieve.smallest_first) ? find_hits(sieve.bars, rows, at, sums, has_smaller)
                                           : find_hits(sieve.bars, rows, at, sums, has_larger));
    if (lane * SIEVE_ROWS < rows && at.cols + lane / 4 > 0)
        sieve
            .marks[(work.tile.row / SIEVE_ROWS + lane) * sieve.mark_stride + at.left / SIEVE_COLS] =
            hits >> lane & 1;
    return hits;
}

} // namespace sm90

#endif
