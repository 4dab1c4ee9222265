/* A decoder takes a consumer thread's codes out of a stage, as pairs of exact 16-bit values.
 *
 * pair(lower, eighth) has the codes 8 eighth + 2 (lane % 4) and the next, of the thread's column or
 * of the one 8 further. That is where wgmma wants them. Each decoder also says:
 *
 *   value        the type of its pairs
 *   has_zeros    they are value::BASE too large, and the zero point is still to be taken off
 */
#ifndef KERNELS_SM90_KERNEL_DECODERS_CUH
#define KERNELS_SM90_KERNEL_DECODERS_CUH

#include <cuda_fp8.h>
#include <tuple>

#include "kernels/common/kernel/planes.cuh"
#include "kernels/sm90/kernel/pairs.cuh"

namespace sm90
{

/* A thread's place: its column in the block, and its lane among the four that share it. */
struct decoder_base {
    static constexpr int NIBBLE_LINE_BYTES = SM90_CODED_DEPTH / 2;
    static constexpr bool has_zeros = false, is_k_major = true;

    const uint8_t *codes;
    int col, lane;

    /* In TMA's 64-byte swizzle, which repeats every 8 lines. */
    static SM90_FUNCTION int half_swizzled(int line, int byte)
    {
        return line * NIBBLE_LINE_BYTES + (byte ^ (line / 2 & 3) * CHUNK_BYTES);
    }

    /* For 4-bit codes in lines along k. */
    SM90_FUNCTION uint32_t nibbles(int lower, int eighth) const
    {
        return codes[half_swizzled(col, eighth / 4 * CHUNK_BYTES) + lane +
                     lower * 8 * NIBBLE_LINE_BYTES + eighth % 4 * 4];
    }

    SM90_FUNCTION uint16_t bytes(int lower, int eighth) const
    {
        return *reinterpret_cast<const uint16_t *>(codes + swizzled(col, eighth / 2) + 2 * lane +
                                                   lower * 8 * SM90_LINE_BYTES + eighth % 2 * 8);
    }
};

template <typename Pair> struct uint4_decoder : decoder_base {
    using value = Pair;
    static constexpr bool has_zeros = true;

    static SM90_FUNCTION uint32_t from_halves(uint32_t halves)
    {
        return mask_or(halves, 0x000f000f, Pair::BASE);
    }

    static SM90_FUNCTION uint32_t from_byte(uint32_t byte)
    {
        return from_halves(byte * 0x1001);
    }

    SM90_FUNCTION uint32_t pair(int lower, int eighth) const
    {
        return from_byte(nibbles(lower, eighth));
    }
};

/* A line is 8 of k, with a word for each column. */
template <typename Pair> struct gptq_decoder : uint4_decoder<Pair> {
    static constexpr bool is_k_major = false;

    SM90_FUNCTION uint32_t pair(int lower, int eighth) const
    {
        const int word = eighth * SM90_BLOCK_COLS + lower * 8 + this->col;
        return this->from_byte(this->codes[4 * word + this->lane]);
    }
};

/* A line is one of k, with a word for 8 columns. */
template <typename Pair> struct awq_decoder : uint4_decoder<Pair> {
    static constexpr bool is_k_major = false;

    SM90_FUNCTION uint32_t pair(int lower, int eighth) const
    {
        constexpr int line_bytes = decoder_base::NIBBLE_LINE_BYTES;
        const int shift = planes::shift_of(true, this->col);
        const uint8_t *first = this->codes + 8 * eighth * line_bytes + 4 * lower +
                               this->half_swizzled(2 * this->lane, this->col / 8 * 4 + shift / 8);
        return this->from_halves((first[0] + (uint32_t(first[line_bytes]) << 16)) >> shift % 8);
    }
};

/* As planes::from_e2m1. A product moves both codes of the byte at once. */
template <typename Pair> struct e2m1_decoder : decoder_base {
    using value = Pair;

    SM90_FUNCTION uint32_t pair(int lower, int eighth) const
    {
        constexpr int shift = Pair::MANTISSA_BITS - 1;
        const uint32_t byte = nibbles(lower, eighth);
        const uint32_t magnitudes = byte * (0x1001 << shift) & 0x00070007 << shift;
        return multiply_pairs<Pair>(mask_or(byte * (0x1001 << 12), 0x80008000, magnitudes),
                                    Pair::E2M1_BIAS);
    }
};

struct e4m3_decoder : decoder_base {
    using value = f16_pair;

    SM90_FUNCTION uint32_t pair(int lower, int eighth) const
    {
        return same_bits<uint32_t>(__nv_cvt_fp8x2_to_halfraw2(bytes(lower, eighth), __NV_E4M3));
    }
};

struct e5m2_decoder : decoder_base {
    using value = f16_pair;

    SM90_FUNCTION uint32_t pair(int lower, int eighth) const
    {
        return __byte_perm(bytes(lower, eighth), 0, 0x1404);
    }
};

struct int8_decoder : decoder_base {
    using value = f16_pair;

    SM90_FUNCTION uint32_t pair(int lower, int eighth) const
    {
        constexpr uint32_t zero = f16_pair::BASE | 0x00800080;
        return subtract_pairs<f16_pair>(__byte_perm(bytes(lower, eighth), 0, 0x4140) ^ zero, zero);
    }
};

/* In the order of enum sm90_decoder. */
template <typename Pair, int Index>
using decoder_at = std::tuple_element_t<
    Index,
    std::tuple<uint4_decoder<Pair>, e2m1_decoder<Pair>, e2m1_decoder<Pair>, gptq_decoder<Pair>,
               awq_decoder<Pair>, e4m3_decoder, e5m2_decoder, int8_decoder>>;

} // namespace sm90

#endif
