/* The engine for tensor cores. Every layout feeds an instruction the same k in the same places, so
 * all give the same bits. */
#ifndef KERNELS_PORTABLE_KERNEL_MMA_CUH
#define KERNELS_PORTABLE_KERNEL_MMA_CUH

#include <algorithm>

#include "kernels/portable/kernel/mma_feed.cuh"

namespace portable
{

/* A Math adds the product of two fragments to 16×16 sums, as two blocks of 16×8. */
template <typename ElementType, typename SumType, auto Mma> struct NativeMath {
    using Element = ElementType;
    using Sum = SumType;
    using Word = WordOf<Element>;

    __device__ explicit NativeMath(const task &)
    {
    }

    __device__ __forceinline__ void add(Sum (&sums)[2][4], const Word (&a)[4],
                                        const Word (&b)[4]) const
    {
        Mma(sums[0], a, b[0], b[1]);
        Mma(sums[1], a, b[2], b[3]);
    }
};

/* Both fp8 types widen to f16 exactly, and sm_80 has no instruction for either. */
struct Fp8Math {
    using Element = uint8_t;
    using Sum = float;

    const bool a_is_e4m3, b_is_e4m3;

    __device__ explicit Fp8Math(const task &task)
        : a_is_e4m3(task.a_type == ELEMENT_E4M3), b_is_e4m3(task.b_type == ELEMENT_E4M3)
    {
    }

    /* The first or second pair of a word. e5m2 is the top byte of an f16. e4m3 moves down a bit and
     * changes its bias, and its one NaN gets the top bit of the exponent. */
    __device__ __forceinline__ static uint32_t widen(uint32_t word, int pair, bool is_e4m3)
    {
        const uint32_t top = __byte_perm(word, 0, pair ? 0x3424 : 0x1404);
        const uint32_t magnitude = top & 0x7f007f00, nan = (magnitude + 0x01000100) & 0x80008000;
        const uint32_t moved = (top & 0x80008000) | (magnitude | nan) >> 1;
        const __half2 scaled =
            __hmul2(reinterpret_cast<const __half2 &>(moved), __float2half2_rn(256.0f));
        return is_e4m3 ? reinterpret_cast<const uint32_t &>(scaled) : top;
    }

    __device__ __forceinline__ void add(float (&sums)[2][4], const uint32_t (&a)[4],
                                        const uint32_t (&b)[4]) const
    {
#pragma unroll
        for (int later = 0; later < 2; later++) {
            uint32_t wide_a[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                wide_a[i] = widen(a[later * 2 + i % 2], i / 2, a_is_e4m3);
#pragma unroll
            for (int j = 0; j < 2; j++)
                mma_f16(sums[j], wide_a, widen(b[j * 2 + later], 0, b_is_e4m3),
                        widen(b[j * 2 + later], 1, b_is_e4m3));
        }
    }
};

using Bf16Math = NativeMath<uint16_t, float, mma_bf16>;
using F16Math = NativeMath<uint16_t, float, mma_f16>;
using Int8Math = NativeMath<uint8_t, int32_t, mma_int8>;
using Tf32Math = NativeMath<float, float, mma_tf32>;
using F64Math = NativeMath<double, double, mma_f64>;

/* The warps form a grid of two rows, and each holds M by N blocks of 16×16 sums. */
template <typename Math, int Rows, int Cols, int Threads = 256> struct MmaEngine {
    using Element = typename Math::Element;
    using Sum = typename Math::Sum;
    template <bool KMajor> using FeedA = MmaFeed<Element, Rows, KMajor, false, Threads>;
    template <bool KMajor> using FeedB = MmaFeed<Element, Cols, KMajor, true, Threads>;

    static constexpr int ROWS = Rows, COLS = Cols, THREADS = Threads;
    static constexpr int BLOCKS = (Rows > 64 ? 2 : 4) / (sizeof(Sum) / 4);
    static constexpr int A_BYTES = std::max(FeedA<true>::BYTES, FeedA<false>::BYTES);
    static constexpr int STAGE_BYTES = A_BYTES + std::max(FeedB<true>::BYTES, FeedB<false>::BYTES);
    static constexpr int DEPTH = STAGE_DEPTH_BYTES / sizeof(Element);
    static constexpr int ACROSS = Threads / 64;
    static constexpr int M = Rows / 2 / FRAGMENT_LINES, N = Cols / ACROSS / FRAGMENT_LINES;

    Sum sums[M][N][2][4];
    bool rows_interleave, cols_interleave;

    __device__ static int block_row(int i)
    {
        return (threadIdx.x / (Threads / 2) * M + i) * FRAGMENT_LINES;
    }

    __device__ static int block_col(int j)
    {
        return (threadIdx.x / 32 % ACROSS * N + j) * FRAGMENT_LINES;
    }

    /* The next stage's fetches are issued behind the first instructions, so that the tensor cores
     * have work as soon as the barrier opens. Past the end of k they only write zeros. */
    template <typename A, typename B>
    __device__ __forceinline__ void step(A &feed_a, B &feed_b, const Math &math, const char *stage,
                                         char *next, int left)
    {
#pragma unroll
        for (int k = 0; k < DEPTH; k += A::FRAGMENT_DEPTH) {
            WordOf<Element> a[4], b[N][4];
#pragma unroll
            for (int j = 0; j < N; j++)
                B::read(b[j], stage + A_BYTES, block_col(j), k);
#pragma unroll
            for (int i = 0; i < M; i++) {
                A::read(a, stage, block_row(i), k);
#pragma unroll
                for (int j = 0; j < N; j++)
                    math.add(sums[i][j], a, b[j]);
                const int turn = k / A::FRAGMENT_DEPTH * M + i;
                if (turn == 0)
                    feed_a.fetch(next, left - DEPTH);
                if (turn == 1)
                    feed_b.fetch(next + A_BYTES, left - DEPTH);
            }
        }
    }

    /* Calls `after` at the end of each stage. */
    template <typename A, typename B, typename After>
    __device__ __forceinline__ void sum_from(A a, B b, const Math &math, int depth, char *shared,
                                             After after)
    {
        a.fetch(shared, depth);
        b.fetch(shared + A_BYTES, depth);
        run_stages<DEPTH, STAGE_BYTES>(shared, depth, [&](char *stage, char *next, int left) {
            step(a, b, math, stage, next, left);
            after();
        });
    }

    template <typename B>
    __device__ __forceinline__ void sum_by(B b, const task &task, const tile &tile, char *shared)
    {
        const auto a = Panel<Element>::of_a(task, tile);
        rows_interleave = lines_interleave(a);
        if (a.is_k_major())
            sum_from(FeedA<true>(a), b, Math(task), tile.depth, shared, [] {});
        else
            sum_from(FeedA<false>(a), b, Math(task), tile.depth, shared, [] {});
    }

    __device__ __forceinline__ void sum(const task &task, const annex *, const tile &tile,
                                        char *shared)
    {
        const auto b = Panel<Element>::of_b(task, tile);
        cols_interleave = lines_interleave(b);
        if (b.is_k_major())
            sum_by(FeedB<true>(b), task, tile, shared);
        else
            sum_by(FeedB<false>(b), task, tile, shared);
    }

    /* The line at place `index` of a fragment's upper or lower 8. */
    __device__ static int line_at(int index, int lower, bool interleaved)
    {
        return interleaved ? index * 2 + lower : index + lower * 8;
    }

    /* Lane 4g + t holds columns 2t and 2t + 1 of rows g and g + 8 in each block of 16×8. */
    template <typename Visit> __device__ __forceinline__ void for_each_sum(Visit visit) const
    {
        const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
#pragma unroll
        for (int block = 0; block < M * N; block++)
#pragma unroll
            for (int e = 0; e < 8; e++)
                visit(block_row(block / N) + line_at(g, e / 2 % 2, rows_interleave),
                      block_col(block % N) + line_at(2 * t + e % 2, e / 4, cols_interleave),
                      sums[block / N][block % N][e / 4][e % 4]);
    }
};

template <typename Math, int Rows, int Cols> using UsualEngine = MmaEngine<Math, Rows, Cols>;

/* A large tile of 16-bit data is bound by shared memory, of which fewer warps read less. */
template <typename Math, int Rows, int Cols>
using HalfEngine = MmaEngine<Math, Rows, Cols, (Rows > 64 ? 128 : 256)>;

} // namespace portable

#endif
