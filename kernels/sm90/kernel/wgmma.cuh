/* The warpgroup matrix instruction, for each height of tile. */
#ifndef KERNELS_SM90_KERNEL_WGMMA_CUH
#define KERNELS_SM90_KERNEL_WGMMA_CUH

#include "kernels/sm90/kernel/descriptor.cuh"

namespace sm90
{

SM90_FUNCTION void wgmma_begin()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

SM90_FUNCTION void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending> SM90_FUNCTION void wgmma_wait()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/* Keeps the compiler from moving a use of these sums to before the wait that precedes it. */
template <int Count> SM90_FUNCTION void wgmma_settle(uint32_t *sums)
{
#pragma unroll
    for (int i = 0; i < Count; i++)
        asm volatile("" : "+r"(sums[i])::"memory");
}

/* PTX wants every register spelt out, and an asm template must be a literal. CUDA 12.4 cannot
 * splice a constant string into one, as later toolkits do with a "C" operand. */
// clang-format off
#define SUMS_16 "%3, %4, %5, %6, %7, %8, %9, %10"
#define SUMS_32 SUMS_16 ", %11, %12, %13, %14, %15, %16, %17, %18"
#define SUMS_48 SUMS_32 ", %19, %20, %21, %22, %23, %24, %25, %26"
#define SUMS_64 SUMS_48 ", %27, %28, %29, %30, %31, %32, %33, %34"
#define SUMS_80 SUMS_64 ", %35, %36, %37, %38, %39, %40, %41, %42"
#define SUMS_96 SUMS_80 ", %43, %44, %45, %46, %47, %48, %49, %50"
#define SUMS_112 SUMS_96 ", %51, %52, %53, %54, %55, %56, %57, %58"
#define SUMS_128 SUMS_112 ", %59, %60, %61, %62, %63, %64, %65, %66"
#define SUMS_144 SUMS_128 ", %67, %68, %69, %70, %71, %72, %73, %74"
#define SUMS_160 SUMS_144 ", %75, %76, %77, %78, %79, %80, %81, %82"
#define SUMS_176 SUMS_160 ", %83, %84, %85, %86, %87, %88, %89, %90"
#define SUMS_192 SUMS_176 ", %91, %92, %93, %94, %95, %96, %97, %98"
#define SUMS_208 SUMS_192 ", %99, %100, %101, %102, %103, %104, %105, %106"
#define SUMS_224 SUMS_208 ", %107, %108, %109, %110, %111, %112, %113, %114"
#define SUMS_240 SUMS_224 ", %115, %116, %117, %118, %119, %120, %121, %122"
#define SUMS_256 SUMS_240 ", %123, %124, %125, %126, %127, %128, %129, %130"

#define BIND(i) "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3]), \
    "+r"(sums[i + 4]), "+r"(sums[i + 5]), "+r"(sums[i + 6]), "+r"(sums[i + 7])
#define BIND_16 BIND(0)
#define BIND_32 BIND_16, BIND(8)
#define BIND_48 BIND_32, BIND(16)
#define BIND_64 BIND_48, BIND(24)
#define BIND_80 BIND_64, BIND(32)
#define BIND_96 BIND_80, BIND(40)
#define BIND_112 BIND_96, BIND(48)
#define BIND_128 BIND_112, BIND(56)
#define BIND_144 BIND_128, BIND(64)
#define BIND_160 BIND_144, BIND(72)
#define BIND_176 BIND_160, BIND(80)
#define BIND_192 BIND_176, BIND(88)
#define BIND_208 BIND_192, BIND(96)
#define BIND_224 BIND_208, BIND(104)
#define BIND_240 BIND_224, BIND(112)
#define BIND_256 BIND_240, BIND(120)

/* What follows the predicate: nothing, the operands' signs, or those and which is transposed. */
#define BARE(b_index, a_index) ""
#define SIGNED(b_index, a_index) ", 1, 1"
#define TRANSPOSABLE(b_index, a_index) ", 1, 1, %" #b_index ", %" #a_index

#define HEIGHT(n, b_index, a_index, spelling, tail) \
    if constexpr (Rows == n) \
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0;\n" \
                     "wgmma.mma_async.sync.aligned.m64n" #n spelling " {" SUMS_##n "}, " \
                     "%0, %1, p" tail(b_index, a_index) "; }" \
                     : "+l"(b), "+l"(a), "+r"(accumulate), BIND_##n \
                     : "n"(int{Form::b_transposed}), "n"(int{Form::a_transposed}));

#define WGMMA(name, ...) \
    if constexpr (Form::types == name) { \
        HEIGHT(16, 11, 12, __VA_ARGS__) HEIGHT(32, 19, 20, __VA_ARGS__) \
        HEIGHT(48, 27, 28, __VA_ARGS__) HEIGHT(64, 35, 36, __VA_ARGS__) \
        HEIGHT(80, 43, 44, __VA_ARGS__) HEIGHT(96, 51, 52, __VA_ARGS__) \
        HEIGHT(112, 59, 60, __VA_ARGS__) HEIGHT(128, 67, 68, __VA_ARGS__) \
        HEIGHT(144, 75, 76, __VA_ARGS__) HEIGHT(160, 83, 84, __VA_ARGS__) \
        HEIGHT(176, 91, 92, __VA_ARGS__) HEIGHT(192, 99, 100, __VA_ARGS__) \
        HEIGHT(208, 107, 108, __VA_ARGS__) HEIGHT(224, 115, 116, __VA_ARGS__) \
        HEIGHT(240, 123, 124, __VA_ARGS__) HEIGHT(256, 131, 132, __VA_ARGS__) \
    }

/* sums = (accumulate ? sums : 0) + the transposed product of Rows rows of A and 64 columns of B,
 * over 32 bytes of k. Each thread has Rows / 2 of the sums. */
template <typename Form, int Rows>
SM90_FUNCTION void wgmma(uint32_t *sums, uint64_t b, uint64_t a, int accumulate)
{
    WGMMA(WGMMA_BF16, "k16.f32.bf16.bf16", TRANSPOSABLE)
    WGMMA(WGMMA_F16, "k16.f32.f16.f16", TRANSPOSABLE)
    WGMMA(WGMMA_E4M3_E4M3, "k32.f32.e4m3.e4m3", SIGNED)
    WGMMA(WGMMA_E4M3_E5M2, "k32.f32.e4m3.e5m2", SIGNED)
    WGMMA(WGMMA_E5M2_E4M3, "k32.f32.e5m2.e4m3", SIGNED)
    WGMMA(WGMMA_E5M2_E5M2, "k32.f32.e5m2.e5m2", SIGNED)
    WGMMA(WGMMA_INT8, "k32.s32.s8.s8", BARE)
    WGMMA(WGMMA_TF32, "k8.f32.tf32.tf32", SIGNED)
}

#undef HEIGHT
#define HEIGHT(n, third, fourth, spelling) \
    if constexpr (Rows == n) \
        asm volatile("{ .reg .pred p; setp.eq.b32 p, 0, 0;\n" \
                     "wgmma.mma_async.sync.aligned.m64n" #n spelling " {" SUMS_##n "}, " \
                     "{%1, %2, %" #third ", %" #fourth "}, %0, p, 1, 1, 0; }" \
                     : "+l"(a), "+r"(b[0]), "+r"(b[1]), BIND_##n \
                     : "r"(b[2]), "r"(b[3]));

/* The same, always accumulating, with B's part in four registers of each thread. */
template <typename Form, int Rows>
SM90_FUNCTION void wgmma_decoded(uint32_t *sums, uint32_t *b, uint64_t a)
{
    WGMMA(WGMMA_BF16, "k16.f32.bf16.bf16")
    WGMMA(WGMMA_F16, "k16.f32.f16.f16")
}
// clang-format on

} // namespace sm90

#endif
