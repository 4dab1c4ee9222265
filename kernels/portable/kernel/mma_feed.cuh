/* The way from global memory to mma.sync's registers, for any type and either layout.
 *
 * A word is a register's worth of k: 4, 2 or 1 elements, or a double. A fragment is 16 lines by 8
 * words, which is one instruction's A or two instructions' B. Lane 4g + t holds words t and t + 4
 * of lines g and g + 8.
 */
#ifndef KERNELS_PORTABLE_KERNEL_MMA_FEED_CUH
#define KERNELS_PORTABLE_KERNEL_MMA_FEED_CUH

#include "kernels/portable/kernel/kernel.cuh"

namespace portable
{

constexpr int FRAGMENT_LINES = 16;

template <typename Element>
using WordOf = std::conditional_t<sizeof(Element) == 8, double, uint32_t>;

/* Bytes that are not k-major reach a lane as lines 2g and 2g + 1, where g and g + 8 belong. */
template <typename Element> __device__ bool lines_interleave(const Panel<Element> &panel)
{
    return sizeof(Element) == 1 && !panel.is_k_major();
}

/* A stage keeps the panel's own layout: rows of shared memory are lines if it is k-major, and steps
 * of k if not. */
template <typename Element, int Lines, bool KMajor, bool IsB, int Threads> struct MmaStage {
    using Word = WordOf<Element>;
    static constexpr int SIZE = sizeof(Element), DEPTH = STAGE_DEPTH_BYTES / SIZE;
    static constexpr int ROWS = KMajor ? Lines : DEPTH, ROW_BYTES = (KMajor ? DEPTH : Lines) * SIZE;
    static constexpr int ROW_VECTORS = ROW_BYTES / 16, ROW_STEP = Threads / ROW_VECTORS;
    static_assert(ROWS % ROW_STEP == 0);

    /* Rows must fall in other banks. Where they can, their vectors change places for that, which
     * keeps the copies aligned. Other rows are padded by what one pass of a load takes from each.
     */
    static constexpr bool USES_LDMATRIX = SIZE <= 2 || (SIZE == 4 && KMajor);
    static constexpr bool IS_SWIZZLED = USES_LDMATRIX && (KMajor || SIZE == 2) && ROW_BYTES >= 128;
    static constexpr int PITCH = ROW_BYTES + (IS_SWIZZLED ? 0 : USES_LDMATRIX ? 16 : 32);
    static_assert(!IS_SWIZZLED || ROW_STEP % 8 == 0);

    static constexpr int BYTES = ROWS * PITCH, FRAGMENT_DEPTH = 8 * sizeof(Word) / SIZE;

    /* Reads the fragment that starts at (line, k). */
    __device__ __forceinline__ static void read(Word (&words)[4], const char *stage, int line,
                                                int k)
    {
        const int lane = threadIdx.x % 32, q = lane / 8, r = lane % 8;
        if constexpr (!USES_LDMATRIX) {
#pragma unroll
            for (int i = 0; i < 4; i++)
                words[i] = *reinterpret_cast<const Word *>(
                    at(stage, line + lower(i) * 8 + lane / 4, k + later(i) * 4 + lane % 4));
        } else if constexpr (KMajor) {
            load_matrices<false>(words, stage + (line + lower(q) * 8) * PITCH +
                                            offset(r, k * SIZE + later(q) * 16));
        } else if constexpr (SIZE == 2) {
            load_matrices<true>(words, stage + (k + later(q) * 8) * PITCH +
                                           offset(r, (line + lower(q) * 8) * SIZE));
        } else {
            /* Each of `pairs` is two of k by two lines; two of them make a word of each line. */
            uint32_t pairs[4];
            load_matrices<true>(pairs,
                                at(stage, line, k + q / 2 * 16 + r / 2 * 4 + q % 2 * 2 + r % 2));
#pragma unroll
            for (int i = 0; i < 4; i++)
                words[i] = __byte_perm(pairs[later(i) * 2], pairs[later(i) * 2 + 1],
                                       lower(i) ? 0x7531 : 0x6420);
        }
    }

    /* Whether register i is in the lower 8 lines, and in the later 4 words. Each instruction's
     * registers are adjacent. */
    __device__ static constexpr int lower(int i)
    {
        return IsB ? i / 2 : i % 2;
    }

    __device__ static constexpr int later(int i)
    {
        return IsB ? i % 2 : i / 2;
    }

    __device__ static const char *at(const char *stage, int line, int k)
    {
        return stage + (KMajor ? offset(line, k * SIZE) : offset(k, line * SIZE));
    }

    __device__ static int offset(int row, int byte)
    {
        return row * PITCH + (IS_SWIZZLED ? byte ^ (row & 7) * 16 : byte);
    }

    /* A thread fills 16 bytes of every ROW_STEP-th row, from here. */
    __device__ static int first_row()
    {
        return threadIdx.x / ROW_VECTORS;
    }

    __device__ static int first_byte()
    {
        return threadIdx.x % ROW_VECTORS * 16;
    }
};

template <typename Element, int Lines, bool KMajor, bool IsB, int Threads>
class MmaFeed : public MmaStage<Element, Lines, KMajor, IsB, Threads>
{
    using Stage = MmaStage<Element, Lines, KMajor, IsB, Threads>;

  public:
    __device__ explicit MmaFeed(const Panel<Element> &panel)
        : lines(panel.lines), row_stride(KMajor ? panel.line_stride : panel.k_stride),
          next(panel.data + Stage::first_row() * row_stride + Stage::first_byte() / Stage::SIZE)
    {
    }

    /* Everything outside the panel becomes zero. */
    __device__ __forceinline__ void fetch(char *stage, int left)
    {
        const int rows = KMajor ? lines : left;
        const int row_bytes = (KMajor ? min(left, Stage::DEPTH) : lines) * Stage::SIZE;
        const int bytes = min(max(row_bytes - Stage::first_byte(), 0), 16);
        if (Stage::SIZE < 8 && left >= Stage::DEPTH && lines == Lines)
            fetch_rows(stage, Stage::ROWS, 16, true);
        else
            fetch_rows(stage, rows, bytes, false);
        next += KMajor ? Stage::DEPTH : Stage::DEPTH * row_stride;
    }

  private:
    const int lines;
    const int64_t row_stride;
    const Element *next;

    /* A length that the compiler does not know costs each copy several instructions. Doubles have
     * time for those, and lose more by the branch. */
    __device__ __forceinline__ void fetch_rows(char *stage, int rows, int bytes,
                                               bool is_whole) const
    {
        stage += Stage::offset(Stage::first_row(), Stage::first_byte());
#pragma unroll
        for (int i = 0; i < Stage::ROWS; i += Stage::ROW_STEP)
            fetch_vector(stage + i * Stage::PITCH, next + i * row_stride,
                         is_whole || Stage::first_row() + i < rows ? bytes : 0);
    }
};

} // namespace portable

#endif
