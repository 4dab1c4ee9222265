/* The warpgroup matrix instruction, for each height of tile. */
#ifndef KERNELS_SM90_WGMMA_CUH
#define KERNELS_SM90_WGMMA_CUH

#include "kernels/sm90/ptx.cuh"

namespace sm90
{

/* A descriptor counts in 16 bytes. */
constexpr int DESCRIPTOR_UNIT_BYTES = 16;

/* A descriptor's low word: the address, and that an operand which is not k-major continues every
 * 64 rows in another box, 8,192 bytes on. Adding to it moves the address. */
SM90_FUNCTION uint32_t wgmma_place(uint32_t address)
{
    return 8192 / DESCRIPTOR_UNIT_BYTES << 16 | (address & 0x3ffff) / DESCRIPTOR_UNIT_BYTES;
}

/* Describes 128-byte lines in TMA's 128-byte swizzle, eight lines to 1,024 bytes. Each `step` is
 * 32 bytes of k: along a line, or 16 lines down. */
SM90_FUNCTION uint64_t wgmma_descriptor(uint32_t place, bool transposed, int step)
{
    constexpr uint64_t high = 1u << 30 | 1024 / DESCRIPTOR_UNIT_BYTES;
    return high << 32 | (place + step * (transposed ? 2048 : 32) / DESCRIPTOR_UNIT_BYTES);
}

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

/* PTX wants every register spelt out, and an asm template must be a literal. */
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

#define WGMMA(n, types_index, modifiers_index) \
    if constexpr (Rows == n) \
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0;\n" \
                     "wgmma.mma_async.sync.aligned.m64n" #n "%" #types_index " {" SUMS_##n "}, " \
                     "%0, %1, p%" #modifiers_index "; }" \
                     : "+l"(b), "+l"(a), "+r"(accumulate), BIND_##n \
                     : "C"(Form::types), "C"(Form::modifiers));

/* sums = (accumulate ? sums : 0) + the transposed product of Rows rows of A and 64 columns of B,
 * over 32 bytes of k. Each thread has Rows / 2 of the sums. */
template <typename Form, int Rows>
SM90_FUNCTION void wgmma(uint32_t *sums, uint64_t b, uint64_t a, int accumulate)
{
    WGMMA(16, 11, 12) WGMMA(32, 19, 20) WGMMA(48, 27, 28) WGMMA(64, 35, 36)
    WGMMA(80, 43, 44) WGMMA(96, 51, 52) WGMMA(112, 59, 60) WGMMA(128, 67, 68)
    WGMMA(144, 75, 76) WGMMA(160, 83, 84) WGMMA(176, 91, 92) WGMMA(192, 99, 100)
    WGMMA(208, 107, 108) WGMMA(224, 115, 116) WGMMA(240, 123, 124) WGMMA(256, 131, 132)
}
// clang-format on

} // namespace sm90

#endif
