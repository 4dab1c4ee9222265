/* The engine for fp8 with block scales. A stage is one block of k, and a tile lies within one block
 * of n. Both operands are k-major. */
#ifndef KERNELS_PORTABLE_KERNEL_SCALED_CUH
#define KERNELS_PORTABLE_KERNEL_SCALED_CUH

#include "kernels/common/kernel/planes.cuh"
#include "kernels/portable/kernel/mma.cuh"

namespace portable
{

template <int Rows, int Cols> struct ScaledEngine : MmaEngine<Fp8Math, Rows, Cols> {
    using Base = MmaEngine<Fp8Math, Rows, Cols>;
    static constexpr int BLOCKS = Base::BLOCKS / 2, M = Base::M, N = Base::N;
    static_assert(Base::DEPTH == SCALE_BLOCK && SCALE_BLOCK % Cols == 0);

    __device__ __forceinline__ void sum(const task &task, const annex *annex, const tile &tile,
                                        char *shared)
    {
        const annex_scales &scales = annex->scales;
        const planes::matrix of_a(scales.a, 0), of_b(scales.b, tile.group);
        float totals[M][N][2][4] = {};
        int block = tile.k_start / SCALE_BLOCK;
        const auto add_stage = [&] {
            const float b =
                planes::load_scale(of_b.at(block, tile.col / SCALE_BLOCK), scales.b.type);
            epilogue::for_each<2 * M>([&](int i) {
                const int row = Base::block_row(i / 2) + i % 2 * 8 + threadIdx.x % 32 / 4;
                const char *a = of_a.at(tile.row + min(row, tile.rows - 1), block);
                add_row(totals[i / 2], this->sums[i / 2], i % 2,
                        __fmul_rn(planes::load_scale(a, scales.a.type), b));
            });
            block++;
        };
        this->sum_from(typename Base::template FeedA<true>(Panel<uint8_t>::of_a(task, tile)),
                       typename Base::template FeedB<true>(Panel<uint8_t>::of_b(task, tile)),
                       Fp8Math(task), tile.depth, shared, add_stage);
        memcpy(this->sums, totals, sizeof totals);
    }

  private:
    /* Takes the upper or the lower row's parts, and leaves zeros for the next stage. */
    static __device__ __forceinline__ void add_row(float (&totals)[N][2][4],
                                                   float (&parts)[N][2][4], int lower, float scale)
    {
        epilogue::for_each<4 * N>([&](int i) {
            float &total = totals[i / 4][i / 2 % 2][2 * lower + i % 2];
            float &part = parts[i / 4][i / 2 % 2][2 * lower + i % 2];
            total = __fmaf_rn(part, scale, total);
            part = 0;
        });
    }
};

} // namespace portable

#endif
