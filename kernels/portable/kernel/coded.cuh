/* The engine for a quantised B. Its values are decoded on their way into a stage, so the product
 * has the bits that the decoded weight would give. */
#ifndef KERNELS_PORTABLE_KERNEL_CODED_CUH
#define KERNELS_PORTABLE_KERNEL_CODED_CUH

#include "kernels/portable/kernel/decoder.cuh"
#include "kernels/portable/kernel/mma.cuh"

namespace portable
{

/* A row of the stage is a row of the weight, which is k-major unless B is the weight's transpose.
 */
template <int Lines, bool KMajor, int Threads>
class CodedFeed : public MmaStage<uint16_t, Lines, KMajor, true, Threads>
{
    using Stage = MmaStage<uint16_t, Lines, KMajor, true, Threads>;
    static constexpr int DEPTH = Stage::DEPTH, AHEAD = 4 * DEPTH;

  public:
    __device__ CodedFeed(const Decoder &decoder, const tile &tile)
        : decoder(decoder), line(tile.col), lines(tile.cols), k(tile.k_start)
    {
    }

    __device__ __forceinline__ void fetch(char *stage, int left)
    {
        const int skipped = Stage::first_byte() / 2, rows = KMajor ? lines : left;
        const int count = min((KMajor ? left : lines) - skipped, Decoder::RUN);
        const int top = KMajor ? line : k, first = (KMajor ? k : line) + skipped;
#pragma unroll 1
        for (int row = Stage::first_row(); row < Stage::ROWS; row += Stage::ROW_STEP) {
            uint4 values = {};
            if (row < rows && count > 0) {
                if (left > AHEAD + DEPTH)
                    decoder.prefetch(top + row + (KMajor ? 0 : AHEAD),
                                     first + (KMajor ? AHEAD : 0));
                values = decoder.decode(top + row, first, count);
            }
            *reinterpret_cast<uint4 *>(stage + Stage::offset(row, Stage::first_byte())) = values;
        }
        k += DEPTH;
    }

  private:
    const Decoder &decoder;
    const int line, lines;
    int k;
};

template <typename Math, int Rows, int Cols> struct CodedEngine : MmaEngine<Math, Rows, Cols> {
    static constexpr int BLOCKS = Rows > 64 ? 2 : 3;

    __device__ __forceinline__ void sum(const task &task, const annex *annex, const tile &tile,
                                        char *shared)
    {
        const Decoder decoder(annex->coding, tile.group, task.a_type == ELEMENT_BF16);
        if (annex->coding.is_transposed) {
            decoder.check_indices(tile.col, tile.cols);
            this->sum_by(CodedFeed<Cols, false, CodedEngine::THREADS>(decoder, tile), task, tile,
                         shared);
        } else {
            decoder.check_indices(tile.k_start, tile.depth);
            this->sum_by(CodedFeed<Cols, true, CodedEngine::THREADS>(decoder, tile), task, tile,
                         shared);
        }
    }
};

} // namespace portable

#endif
