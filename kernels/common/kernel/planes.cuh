/* Reads an annex's planes, for every kernel family. */
#ifndef KERNELS_COMMON_KERNEL_PLANES_CUH
#define KERNELS_COMMON_KERNEL_PLANES_CUH

#include <cuda_bf16.h>
#include <cuda_fp16.h>

extern "C" {
#include "kernels/common/annex.h"
}

namespace planes
{

constexpr uint32_t QUIET_NAN = 0x7fc00000;

/* One group's matrix. */
struct matrix {
    const char *data;
    int64_t row_stride, col_stride;

    __device__ __forceinline__ matrix(const annex_plane &plane, int group)
        : data(plane.data + (plane.offsets ? plane.offsets[group] : group * plane.group_stride)),
          row_stride(plane.row_stride), col_stride(plane.col_stride)
    {
    }

    __device__ __forceinline__ const char *at(int row, int col) const
    {
        return data + row * row_stride + col * col_stride;
    }
};

template <typename Stored> __device__ __forceinline__ Stored load(const char *at)
{
    __builtin_assume(__isGlobal(at));
    return *reinterpret_cast<const Stored *>(at);
}

/* A small float's exponent and mantissa, put where those of f32 meet, are its value but for the
 * bias. That holds for its subnormals too. */
__device__ __forceinline__ float from_e2m1(uint32_t code)
{
    return __fmul_rn(__uint_as_float((code & 8) << 28 | (code & 7) << 22), 0x1p126f);
}

__device__ __forceinline__ float from_e4m3(uint32_t code)
{
    const uint32_t moved = (code & 0x80) << 24 | (code & 0x7f) << 20;
    return __fmul_rn(__uint_as_float((code & 0x7f) == 0x7f ? QUIET_NAN : moved), 0x1p120f);
}

__device__ __forceinline__ float from_e8m0(uint32_t code)
{
    return __uint_as_float(code == 0 ? 1 << 22 : code == 0xff ? QUIET_NAN : code << 23);
}

__device__ __forceinline__ float from_f16(uint32_t bits)
{
    return __half2float(__ushort_as_half(uint16_t(bits)));
}

/* A scale takes two steps, so that a kernel can do other work while its bits arrive. */
template <element Type, typename Stored> struct scale_kind {
    static __device__ __forceinline__ uint32_t load_bits(const char *at)
    {
        return load<Stored>(at);
    }

    static __device__ __forceinline__ float value(uint32_t bits)
    {
        return Type == ELEMENT_F32    ? __uint_as_float(bits)
               : Type == ELEMENT_BF16 ? __uint_as_float(bits << 16)
               : Type == ELEMENT_F16  ? from_f16(bits)
               : Type == ELEMENT_E8M0 ? from_e8m0(bits)
                                      : from_e4m3(bits);
    }
};

/* Calls use(kind), so that one test of the type serves many scales. */
template <typename Use> __device__ __forceinline__ void with_kind(int type, Use use)
{
    if (type == ELEMENT_E8M0)
        use(scale_kind<ELEMENT_E8M0, uint8_t>());
    else if (type == ELEMENT_F32)
        use(scale_kind<ELEMENT_F32, uint32_t>());
    else if (type == ELEMENT_BF16)
        use(scale_kind<ELEMENT_BF16, uint16_t>());
    else if (type == ELEMENT_F16)
        use(scale_kind<ELEMENT_F16, uint16_t>());
    else
        use(scale_kind<ELEMENT_E4M3, uint8_t>());
}

/* A kind's two steps with no branch, for a loop that takes a few scales at a time. Each size has
 * its own register, since a load waits for an earlier one to the same, even if it is not made. */
class pending_scale
{
  public:
    __device__ __forceinline__ void start(const char *at, int type)
    {
        if (type == ELEMENT_E8M0 || type == ELEMENT_E4M3)
            byte = load<uint8_t>(at);
        if (type == ELEMENT_BF16 || type == ELEMENT_F16)
            half = load<uint16_t>(at);
        if (type == ELEMENT_F32)
            word = load<uint32_t>(at);
    }

    /* Of any type but e4m3. */
    __device__ __forceinline__ float value(int type) const
    {
        const float f16 = from_f16(half), e8m0 = from_e8m0(byte);
        const float other = type == ELEMENT_F16 ? f16 : __uint_as_float(word | half << 16);
        return type == ELEMENT_E8M0 ? e8m0 : other;
    }

    __device__ __forceinline__ float e4m3_value() const
    {
        return from_e4m3(byte);
    }

  private:
    uint32_t byte = 0, half = 0, word = 0;
};

__device__ __forceinline__ float load_scale(const char *at, int type)
{
    float scale;
    with_kind(type, [&](auto kind) { scale = kind.value(kind.load_bits(at)); });
    return scale;
}

/* Where a row's code is in a word that is packed along N. */
__device__ __forceinline__ int shift_of(bool is_shuffled, int row)
{
    const int place = row & 7;
    return 4 * (is_shuffled ? place / 2 + place % 2 * 4 : place);
}

/* The factors that all the scales of one group's weight share. */
class globals
{
  public:
    __device__ __forceinline__ globals(const annex_coding &coding, int group)
        : factor(load_one(coding.planes[PLANE_GLOBAL_SCALE], group)),
          divisor(load_one(coding.planes[PLANE_GLOBAL_DIVISOR], group))
    {
    }

    __device__ __forceinline__ float apply(float scale) const
    {
        const float product = __fmul_rn(scale, factor);
        return divisor == 1 ? product : __fdiv_rn(product, divisor);
    }

  private:
    float factor, divisor;

    static __device__ __forceinline__ float load_one(const annex_plane &plane, int group)
    {
        return plane.data ? load_scale(matrix(plane, group).data, plane.type) : 1;
    }
};

} // namespace planes

#endif
