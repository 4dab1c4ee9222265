/* How the kernels of passes reach an operand's elements. */
#ifndef KERNELS_COMMON_KERNEL_PASS_CUH
#define KERNELS_COMMON_KERNEL_PASS_CUH

#include "kernels/common/kernel/start.cuh"

extern "C" {
#include "kernels/common/kernel/helpers.h"
}

template <typename Stored>
__device__ __forceinline__ Stored &element_at(const matrix &operand, int64_t row, int64_t col)
{
    return static_cast<Stored *>(operand.data)[row * operand.row_stride + col * operand.col_stride];
}

__device__ __forceinline__ int64_t index_at(const matrix &indices, int64_t row, int64_t col)
{
    return indices.type == ELEMENT_INT32 ? element_at<int32_t>(indices, row, col)
                                         : element_at<int64_t>(indices, row, col);
}

#endif
