/* How the warpgroup matrix instruction is told of its operands. */
#ifndef KERNELS_SM90_KERNEL_DESCRIPTOR_CUH
#define KERNELS_SM90_KERNEL_DESCRIPTOR_CUH

#include "kernels/sm90/kernel/ptx.cuh"

namespace sm90
{

/* The types that it multiplies. Of two, B's comes first. */
enum wgmma_types {
    WGMMA_BF16,
    WGMMA_F16,
    WGMMA_E4M3_E4M3,
    WGMMA_E4M3_E5M2,
    WGMMA_E5M2_E4M3,
    WGMMA_E5M2_E5M2,
    WGMMA_INT8,
    WGMMA_TF32
};

/* A descriptor counts in 16 bytes. */
constexpr int DESCRIPTOR_GRAIN_BYTES = 16;

/* A descriptor's low word: the address, and that an operand which is not k-major continues every
 * 64 rows in another box, 8,192 bytes on. Adding to it moves the address. */
SM90_FUNCTION uint32_t wgmma_place(uint32_t address)
{
    return 8192 / DESCRIPTOR_GRAIN_BYTES << 16 | (address & 0x3ffff) / DESCRIPTOR_GRAIN_BYTES;
}

/* Describes 128-byte lines in TMA's 128-byte swizzle, eight lines to 1,024 bytes. Each `step` is
 * 32 bytes of k: along a line, or 16 lines down. */
SM90_FUNCTION uint64_t wgmma_descriptor(uint32_t place, bool transposed, int step)
{
    constexpr uint64_t high = 1u << 30 | 1024 / DESCRIPTOR_GRAIN_BYTES;
    return high << 32 | (place + step * (transposed ? 2048 : 32) / DESCRIPTOR_GRAIN_BYTES);
}

} // namespace sm90

#endif
