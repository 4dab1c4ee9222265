/* The engine for IEEE f32: each element is one chain of fused multiply-adds, in the order of k. */
#ifndef KERNELS_PORTABLE_KERNEL_FMA_CUH
#define KERNELS_PORTABLE_KERNEL_FMA_CUH

#include "kernels/portable/kernel/kernel.cuh"

namespace portable
{

constexpr int FMA_THREADS = 128, FMA_DEPTH = STAGE_DEPTH_BYTES / sizeof(float);

/* Fetches a panel a float at a time. That takes any alignment, and gives shared memory one layout
 * whatever the operand's, in which a thread reads four lines at once. */
template <int Lines> class FloatFeed
{
  public:
    /* The padding spreads a warp's 8 of k by 4 lines over all the banks. */
    static constexpr int PITCH = Lines + 4;
    using Stage = float[FMA_DEPTH][PITCH];

    __device__ explicit FloatFeed(const Panel<float> &panel)
        : k_major(panel.is_k_major()), line(k_major ? threadIdx.x / K_RUN : threadIdx.x % Lines),
          k(k_major ? threadIdx.x % K_RUN : threadIdx.x / Lines), lines_left(panel.lines - line),
          next(panel.data + line * panel.line_stride + k * panel.k_stride),
          step(k_major ? LINE_STEP * panel.line_stride : K_STEP * panel.k_stride)
    {
    }

    /* Lines past the panel's end keep old bytes, which reach only sums that nobody stores. */
    __device__ __forceinline__ void fetch(Stage &stage, int left)
    {
        if (left >= FMA_DEPTH)
            fetch_while(stage, [](int) { return true; });
        else
            fetch_while(stage, [&](int ahead) { return k + ahead < left; });
    }

  private:
    static constexpr int K_RUN = 8, LINE_STEP = FMA_THREADS / K_RUN, K_STEP = FMA_THREADS / Lines;

    template <typename Present>
    __device__ __forceinline__ void fetch_while(Stage &stage, Present present)
    {
        if (k_major) {
            const float *from = next;
#pragma unroll
            for (int i = 0; i < Lines; i += LINE_STEP, from += step)
#pragma unroll
                for (int j = 0; j < FMA_DEPTH; j += K_RUN)
                    if (i < lines_left)
                        fetch_float(&stage[k + j][line + i], from + j, present(j));
            next += FMA_DEPTH;
        } else if (lines_left > 0) {
#pragma unroll
            for (int j = 0; j < FMA_DEPTH; j += K_STEP, next += step)
                fetch_float(&stage[k + j][line], next, present(j));
        }
    }

    const bool k_major;
    const int line, k, lines_left;
    const float *next;
    const int64_t step;
};

/* The threads form a grid of 8 by 16. Each holds blocks of 4 by 4 sums, one grid apart. */
template <int Rows, int Cols> struct FmaEngine {
    using Sum = float;

    struct Stage {
        typename FloatFeed<Rows>::Stage a;
        typename FloatFeed<Cols>::Stage b;
        float spare[Cols]; /* Where the read ahead of the last k falls. */
    };

    static constexpr int ROWS = Rows, COLS = Cols, THREADS = FMA_THREADS;
    static constexpr int BLOCKS = Rows > 64 ? 2 : 4, STAGE_BYTES = sizeof(Stage);
    static constexpr int GRID_ROWS = 32, GRID_COLS = 64, M = Rows / 8, N = Cols / 16, UNROLL = 8;

    float sums[M][N];

    /* A warp is 4 by 8, in an order where neighbouring lanes share an address in both A and B.
     * Shared memory then serves a 16-byte load in two passes instead of four. */
    __device__ static int first_row()
    {
        return 4 * (threadIdx.x / 64 * 4 + threadIdx.x / 16 % 2 * 2 + threadIdx.x % 2);
    }

    __device__ static int first_col()
    {
        return 4 * (threadIdx.x / 32 % 2 * 8 + threadIdx.x / 2 % 8);
    }

    template <int Grid, int Count>
    __device__ __forceinline__ static void read(float (&values)[Count], const float *first)
    {
#pragma unroll
        for (int i = 0; i < Count; i += 4) {
            const float4 four = *reinterpret_cast<const float4 *>(first + i / 4 * Grid);
            values[i] = four.x, values[i + 1] = four.y, values[i + 2] = four.z;
            values[i + 3] = four.w;
        }
    }

    /* Going to and fro, each instruction has an operand of the last one at hand. */
    __device__ __forceinline__ void add_product(const float (&a)[M], const float (&b)[N])
    {
#pragma unroll
        for (int i = 0; i < M; i++)
#pragma unroll
            for (int turn = 0; turn < N; turn++) {
                const int j = i % 2 ? N - 1 - turn : turn;
                sums[i][j] = __fmaf_rn(a[i], b[j], sums[i][j]);
            }
    }

    /* Each step reads the next one's operands before it multiplies its own. */
    __device__ __forceinline__ void multiply(const Stage &stage, int left)
    {
        const float *a_first = &stage.a[0][first_row()], *b_first = &stage.b[0][first_col()];
        float a[2][M], b[2][N];
        read<GRID_ROWS>(a[0], a_first);
        read<GRID_COLS>(b[0], b_first);
#pragma unroll 1
        for (int start = 0; start < min(left, FMA_DEPTH); start += UNROLL) {
#pragma unroll
            for (int k = 0; k < UNROLL; k++) {
                read<GRID_ROWS>(a[(k + 1) % 2], a_first + (start + k + 1) * FloatFeed<Rows>::PITCH);
                read<GRID_COLS>(b[(k + 1) % 2], b_first + (start + k + 1) * FloatFeed<Cols>::PITCH);
                add_product(a[k % 2], b[k % 2]);
            }
        }
    }

    __device__ __forceinline__ void sum(const task &task, const annex *, const tile &tile,
                                        char *shared)
    {
        FloatFeed<Rows> a(Panel<float>::of_a(task, tile));
        FloatFeed<Cols> b(Panel<float>::of_b(task, tile));
        const auto fetch = [&](char *stage, int left) {
            a.fetch(reinterpret_cast<Stage *>(stage)->a, left);
            b.fetch(reinterpret_cast<Stage *>(stage)->b, left);
        };
        fetch(shared, tile.depth);
        run_stages<FMA_DEPTH, STAGE_BYTES>(shared, tile.depth,
                                           [&](char *stage, char *next, int left) {
                                               if (left > FMA_DEPTH)
                                                   fetch(next, left - FMA_DEPTH);
                                               multiply(*reinterpret_cast<Stage *>(stage), left);
                                           });
    }

    template <typename Visit> __device__ __forceinline__ void for_each_sum(Visit visit) const
    {
#pragma unroll
        for (int i = 0; i < M; i++)
#pragma unroll
            for (int j = 0; j < N; j++)
                visit(first_row() + i / 4 * GRID_ROWS + i % 4,
                      first_col() + j / 4 * GRID_COLS + j % 4, sums[i][j]);
    }
};

} // namespace portable

#endif
