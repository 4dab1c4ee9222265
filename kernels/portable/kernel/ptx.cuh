/* The sm_80 instructions that the portable kernels use. */
#ifndef KERNELS_PORTABLE_KERNEL_PTX_CUH
#define KERNELS_PORTABLE_KERNEL_PTX_CUH

#include <cstdint>

namespace portable
{

__device__ __forceinline__ uint32_t shared_address(const void *pointer)
{
    return uint32_t(__cvta_generic_to_shared(pointer));
}

/* Starts to copy 16 bytes to shared memory: the first `bytes` of `from`, and then zeros. */
__device__ __forceinline__ void fetch_vector(void *to, const void *from, int bytes)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
                 "l"(from), "r"(bytes));
}

/* Starts to copy a float to shared memory, or a zero without reading `from`. */
__device__ __forceinline__ void fetch_float(float *to, const float *from, bool present)
{
    asm volatile("{ .reg .pred absent; setp.eq.b32 absent, %2, 0;"
                 "cp.async.ca.shared.global [%0], [%1], 4, absent; }" ::"r"(shared_address(to)),
                 "l"(from), "r"(int(present)));
}

/* Waits for this thread's own fetches. */
__device__ __forceinline__ void fetch_wait()
{
    asm volatile("cp.async.wait_all;" ::: "memory");
}

__device__ __forceinline__ void prefetch_line(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/* Loads four matrices of 8 rows of 16 bytes. Lane 8q + r names row r of matrix q. Lane 4g + t gets
 * word t of each row g; or if transposed, the 16-bit column g of rows 2t and 2t + 1. */
template <bool Transposed>
__device__ __forceinline__ void load_matrices(uint32_t (&words)[4], const void *row)
{
    if constexpr (Transposed)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(shared_address(row)));
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(shared_address(row)));
}

/* sums (16×8) += a (16 × 8 words) · b (8 words × 8), where a word holds one or more of k. */
#define PORTABLE_MMA(name, Sum, Word, sum, word, shape_and_types)                                  \
    __device__ __forceinline__ void name(Sum(&sums)[4], const Word(&a)[4], Word b0, Word b1)       \
    {                                                                                              \
        asm("mma.sync.aligned." shape_and_types                                                    \
            " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                     \
            : "+" sum(sums[0]), "+" sum(sums[1]), "+" sum(sums[2]), "+" sum(sums[3])               \
            : word(a[0]), word(a[1]), word(a[2]), word(a[3]), word(b0), word(b1));                 \
    }

PORTABLE_MMA(mma_bf16, float, uint32_t, "f", "r", "m16n8k16.row.col.f32.bf16.bf16.f32")
PORTABLE_MMA(mma_f16, float, uint32_t, "f", "r", "m16n8k16.row.col.f32.f16.f16.f32")
PORTABLE_MMA(mma_tf32, float, uint32_t, "f", "r", "m16n8k8.row.col.f32.tf32.tf32.f32")
PORTABLE_MMA(mma_int8, int32_t, uint32_t, "r", "r", "m16n8k32.row.col.s32.s8.s8.s32")

#if __CUDA_ARCH__ >= 900
/* Hopper runs this shape at twice the rate of the older one. */
PORTABLE_MMA(mma_f64, double, double, "d", "d", "m16n8k8.row.col.f64.f64.f64.f64")
#else
__device__ __forceinline__ void mma_f64(double (&sums)[4], const double (&a)[4], double b0,
                                        double b1)
{
#pragma unroll
    for (int i = 0; i < 4; i++)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
            : "d"(a[i]), "d"(i < 2 ? b0 : b1));
}
#endif

#undef PORTABLE_MMA

} // namespace portable

#endif
