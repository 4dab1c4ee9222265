/* Two 16-bit values in a register. */
#ifndef KERNELS_SM90_KERNEL_PAIRS_CUH
#define KERNELS_SM90_KERNEL_PAIRS_CUH

#include "kernels/sm90/kernel/shared.cuh"

namespace sm90
{

/* BASE is the number whose last place is worth 1, so that its low bits hold a small integer. */
struct bf16_pair {
    using type = __nv_bfloat162;
    static constexpr element ELEMENT = ELEMENT_BF16;
    static constexpr uint32_t BASE = 0x43004300, MANTISSA_BITS = 7;
    static constexpr uint32_t E2M1_BIAS = 0x7e807e80; /* 2^126 */

    static SM90_FUNCTION float2 widen(uint32_t pair)
    {
        return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000)};
    }

    static SM90_FUNCTION uint32_t round(float low, float high)
    {
        return same_bits<uint32_t>(__floats2bfloat162_rn(low, high));
    }
};

struct f16_pair {
    using type = __half2;
    static constexpr element ELEMENT = ELEMENT_F16;
    static constexpr uint32_t BASE = 0x64006400, MANTISSA_BITS = 10;
    static constexpr uint32_t E2M1_BIAS = 0x74007400; /* 2^14 */

    static SM90_FUNCTION float2 widen(uint32_t pair)
    {
        return __half22float2(same_bits<__half2>(pair));
    }

    static SM90_FUNCTION uint32_t round(float low, float high)
    {
        return same_bits<uint32_t>(__floats2half2_rn(low, high));
    }
};

template <typename Pair> SM90_FUNCTION uint32_t multiply_pairs(uint32_t a, uint32_t b)
{
    using type = typename Pair::type;
    return same_bits<uint32_t>(__hmul2_rn(same_bits<type>(a), same_bits<type>(b)));
}

template <typename Pair> SM90_FUNCTION uint32_t subtract_pairs(uint32_t a, uint32_t b)
{
    using type = typename Pair::type;
    return same_bits<uint32_t>(__hsub2_rn(same_bits<type>(a), same_bits<type>(b)));
}

} // namespace sm90

#endif
