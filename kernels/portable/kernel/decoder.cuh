/* Turns any window of any quantised weight into 16-bit values, a run of one row at a time. */
#ifndef KERNELS_PORTABLE_KERNEL_DECODER_CUH
#define KERNELS_PORTABLE_KERNEL_DECODER_CUH

#include "kernels/common/kernel/epilogue.cuh"
#include "kernels/common/kernel/planes.cuh"
#include "kernels/portable/kernel/ptx.cuh"

namespace portable
{

class Decoder
{
  public:
    static constexpr int RUN = 8;

    __device__ Decoder(const annex_coding &coding, int group, bool to_bf16)
        : coding(coding), data(coding.planes[PLANE_DATA], group),
          scales(coding.planes[PLANE_SCALES], group), zeros(coding.planes[PLANE_ZEROS], group),
          indices(coding.planes[PLANE_G_IDX], group), globals(coding, group), to_bf16(to_bf16)
    {
    }

    /* The whole block looks for a bad g_idx among `count` columns of the window. */
    __device__ void check_indices(int first, int count) const
    {
        if (!indices.data)
            return;
        int bad = -1;
        for (int i = threadIdx.x; i < count && bad < 0; i += blockDim.x)
            bad = is_group(index_at(coding.col + first + i)) ? -1 : coding.col + first + i;
        const int reporter = __ffs(__ballot_sync(~0u, bad >= 0)) - 1;
        if (int(threadIdx.x % 32) == reporter && !atomicExch(&coding.fault->found, 1)) {
            coding.fault->col = bad;
            coding.fault->value = index_at(bad);
            coding.fault->group_count = coding.group_count;
        }
    }

    /* The values of the window from (line, first) on: 1 to RUN of them, and then zeros. */
    __device__ __noinline__ uint4 decode(int line, int first, int count) const
    {
        const int row = coding.row + line * coding.row_step, col = coding.col + first;
        float values[RUN];
        load_codes(row, col, count, values);
        scale(row, col, count, values);
        uint32_t pairs[RUN / 2];
        epilogue::for_each<RUN / 2>([&](int i) {
            pairs[i] = round_pair(2 * i < count ? values[2 * i] : 0,
                                  2 * i + 1 < count ? values[2 * i + 1] : 0);
        });
        return {pairs[0], pairs[1], pairs[2], pairs[3]};
    }

    __device__ void prefetch(int line, int first) const
    {
        prefetch_line(code_address(coding.row + line * coding.row_step, coding.col + first));
    }

  private:
    const annex_coding &coding;
    const planes::matrix data, scales, zeros, indices;
    const planes::globals globals;
    const bool to_bf16;

    __device__ int64_t index_at(int col) const
    {
        return coding.planes[PLANE_G_IDX].type == ELEMENT_INT32
                   ? planes::load<int32_t>(indices.at(0, col))
                   : planes::load<int64_t>(indices.at(0, col));
    }

    __device__ bool is_group(int64_t index) const
    {
        return index >= 0 && index < coding.group_count;
    }

    __device__ int group_of(int col) const
    {
        if (!indices.data)
            return int(uint32_t(col) / uint32_t(coding.block_cols));
        const int64_t index = index_at(col);
        return is_group(index) ? int(index) : 0;
    }

    /* Of the byte that holds a code. */
    __device__ const char *code_address(int row, int col) const
    {
        if (coding.codes == CODES_BYTE)
            return data.at(row, col);
        if (coding.codes == CODES_E2M1)
            return data.at(row, col >> 1);
        if (coding.packs_rows)
            return data.at(row >> 3, col) + planes::shift_of(coding.is_shuffled, row) / 8;
        return data.at(row, col >> 3) + (col & 7) / 2;
    }

    __device__ __forceinline__ void load_bits(int row, int col, int count,
                                              uint32_t (&bits)[RUN]) const
    {
        const bool is_byte = coding.codes == CODES_BYTE;
        if (count < RUN || col % RUN || coding.packs_rows) {
            epilogue::for_each<RUN>([&](int i) {
                const int each = col + min(i, count - 1);
                const int shift = coding.packs_rows ? planes::shift_of(coding.is_shuffled, row) % 8
                                                    : (each & !is_byte) * 4;
                bits[i] = planes::load<uint8_t>(code_address(row, each)) >> shift;
            });
        } else if (is_byte) {
            const uint64_t word = planes::load<uint64_t>(code_address(row, col));
            epilogue::for_each<RUN>([&](int i) { bits[i] = uint8_t(word >> 8 * i); });
        } else {
            const uint32_t word = planes::load<uint32_t>(code_address(row, col));
            epilogue::for_each<RUN>([&](int i) { bits[i] = word >> 4 * i; });
        }
    }

    __device__ __forceinline__ void load_codes(int row, int col, int count,
                                               float (&values)[RUN]) const
    {
        uint32_t bits[RUN];
        load_bits(row, col, count, bits);
        const auto convert = [&](auto value_of) {
            epilogue::for_each<RUN>([&](int i) { values[i] = value_of(bits[i]); });
        };
        const element type = coding.planes[PLANE_DATA].type;
        if (coding.codes == CODES_UINT4)
            convert(
                [](uint32_t code) { return __uint_as_float(0x4b000000 | (code & 15)) - 0x1p23f; });
        else if (coding.codes == CODES_E2M1)
            convert([](uint32_t code) { return planes::from_e2m1(code); });
        else if (type == ELEMENT_E4M3)
            convert([](uint32_t code) { return planes::from_e4m3(code); });
        else if (type == ELEMENT_E5M2)
            convert([](uint32_t code) { return planes::from_f16(code << 8); });
        else
            convert([](uint32_t code) { return float(int8_t(code)); });
    }

    __device__ float zero_of(int row, int group) const
    {
        if (!zeros.data)
            return coding.codes == CODES_UINT4 ? 8 : 0;
        const uint32_t word = planes::load<uint32_t>(zeros.at(row >> 3, group));
        return float((word >> planes::shift_of(coding.is_shuffled, row) & 15) + coding.zero_offset);
    }

    __device__ __forceinline__ void scale(int row, int col, int count, float (&values)[RUN]) const
    {
        const int block = coding.block_rows == 1 ? row : row / coding.block_rows;
        const element type = coding.planes[PLANE_SCALES].type;
        const auto factor_of = [&](int group) {
            return globals.apply(planes::load_scale(scales.at(block, group), type));
        };
        const int first = group_of(col);
        if (!indices.data && col - first * coding.block_cols <= coding.block_cols - count) {
            const float zero = zero_of(row, first), factor = factor_of(first);
            epilogue::for_each<RUN>(
                [&](int i) { values[i] = __fmul_rn(values[i] - zero, factor); });
            return;
        }
        epilogue::for_each<RUN>([&](int i) {
            const int group = group_of(col + min(i, count - 1));
            values[i] = __fmul_rn(values[i] - zero_of(row, group), factor_of(group));
        });
    }

    __device__ uint32_t round_pair(float low, float high) const
    {
        return to_bf16 ? same_bits<uint32_t>(__floats2bfloat162_rn(low, high))
                       : same_bits<uint32_t>(__floats2half2_rn(low, high));
    }
};

} // namespace portable

#endif
