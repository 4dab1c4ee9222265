/* What a device is asked to do: a problem or a copy. Plain C, shared by every device. */
#ifndef KERNELS_PROBLEM_H
#define KERNELS_PROBLEM_H

#include "proto/matrix.h"

/* The numbers of these two are those of gemmd.proto and gemmd.h. */
enum activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_GELU,
    ACTIVATION_GELU_TANH,
    ACTIVATION_SILU,
    ACTIVATION_COUNT
};

enum ragged {
    RAGGED_NONE,
    RAGGED_M,
    RAGGED_K,
    RAGGED_COUNT
};

enum operand {
    OPERAND_A,
    OPERAND_B,
    OPERAND_C,
    OPERAND_BIAS,
    OPERAND_SCALE_A,
    OPERAND_SCALE_B,
    OPERAND_SIZES,
    OPERAND_D,
    OPERAND_COUNT
};

/* The first group whose size is negative or takes the total past the ragged dimension. */
struct ragged_fault {
    int32_t found;
    int32_t group;
    int64_t size;
};

/*
 * D = activation(alpha * (A·B) * scale_a * scale_b + beta * C + bias), valid and not empty.
 *
 * With G = sizes.cols groups (at least 1):
 *
 *               dense   ragged M           ragged K
 *   a           m×k     m×k, rows cut      m×k, columns cut
 *   b           k×n     G of k×n           k×n, rows cut
 *   c, d        m×n     m×n, rows cut      G of m×n
 *   bias        1×n     G of 1×n           G of 1×n          D's type or f32
 *   scale_a     m×1     m×1, rows cut      m×1               f32
 *   scale_b     1×n     G of 1×n           G of 1×n          f32
 *   sizes               1×G                1×G               int32 or int64
 *
 * An operand is absent when its `data` is NULL. One value for many is a stride of 0. A and B keep
 * their shapes and types when absent, and they are absent when alpha or k is 0; then the scales
 * are too. C is absent when beta is 0, and may be D itself. Rows of D past the last ragged-M group
 * become zero. A and B obey the device's layout rule; all others have any strides, and are aligned
 * to their element size only.
 *
 * The epilogue runs in f32, or in f64 for an f64 D, with one rounding for each step:
 *
 *   v = sum + carry;  v *= alpha;  v *= scale_a;  v *= scale_b;
 *   v = fma(beta, c, v);  v += bias;  v = activation(v);  d = v rounded to nearest even
 *
 * Steps whose operand is absent are left out. Without A and B, and for an empty ragged-K group, the
 * first line is v = 0. The carry is added in the sum's own type. An int32 D is
 * sum + carry + c + bias, wrapping. relu keeps a NaN.
 */
struct problem {
    __extension__ union {
        __extension__ struct {
            struct matrix a, b, c, bias, scale_a, scale_b, sizes, d;
        };
        struct matrix operands[OPERAND_COUNT];
    };
    double alpha, beta;
    enum activation activation;
    enum ragged ragged;
    bool tf32; /* f32 inputs may be cut to tf32. */

    /* The order of summation over k, as the device chose it from the problem alone. Given equal
     * values, an element's bits depend on its own row and column only: not on m, the layouts, the
     * tile or the rest of the launch. */
    uint32_t summation;

    /* Dense only: m×n raw sums over earlier pieces of k, in the sum's type. May be D itself. */
    struct matrix carry;

    /* Ragged M only: where not NULL, weight g starts b_offsets[g] elements from b.data, and
     * b.group_stride is unused. Each is a multiple of the layout rule's alignment, and may be
     * negative. Host memory, valid until the problem has ended. */
    const int64_t *b_offsets;

    /* Ragged only: pinned host memory, zeroed beforehand. When a size is bad the device fills it,
     * stays inside the operands, and leaves D unspecified. */
    struct ragged_fault *fault;
};

/* Cut every operand down to a block of D, or to a range of k. */
void problem_narrow(struct problem *problem, int64_t row, int64_t col, int64_t rows, int64_t cols);
void problem_narrow_depth(struct problem *problem, int64_t start, int64_t depth);

/* Two matrices of one shape and type, with any strides, each on the device or in pinned host
 * memory. Where from.data is NULL, `to` becomes zero. */
struct copy {
    struct matrix to, from;
};

/* The largest piece of a problem that runs in one go. */
struct slice_shape {
    int64_t rows, cols, depth;
};

#endif
