/* A quantised weight, as a device is asked to read it.
 *
 * It stands for a row-major array of E×N×K values of A's type, which exists nowhere. B is a view of
 * that array, so it is cut and transposed like any other matrix, and coding_window says where a
 * part of it lies. The value at (e, n, k) is worked out in f32, with one rounding for each step:
 *
 *   s = scales[e][n / block_rows][g], where g is g_idx[e][k], or without that, k / block_cols
 *   s *= global_scale[e];  s /= global_divisor[e];  v = code[e][n][k] * s, rounded to A's type
 *
 * The product is then that of A with those values.
 */
#ifndef PROTO_PROBLEM_CODING_H
#define PROTO_PROBLEM_CODING_H

#include "proto/problem/format.h"
#include "proto/problem/matrix.h"

/* It has no padding. A side that is 0 is taken from the shapes of the planes. */
struct coding_terms {
    int64_t format;
    int64_t rows, cols; /* N and K. */
    int64_t block_rows, block_cols;
    int64_t start; /* Of the whole of B, in the array. */
};

/* A g_idx that names no group. */
struct coding_fault {
    int32_t found;
    int64_t col, value, group_count;
};

struct coding {
    struct coding_terms terms;

    /* As they are stored, in device memory with any strides, but for what a GPU asks of `data` in
     * kernels/layout.h; `type` is 0 in one that is absent.
     * Each is a stack of E. Where its offsets are not NULL, matrix e starts offsets[e] elements
     * from its `data`. Those are host memory, like this struct, until the problem has ended. */
    struct matrix planes[PLANE_COUNT];
    const int64_t *offsets[PLANE_COUNT];

    bool is_transposed; /* K runs along B's rows, as in a gradient, and not down its columns. */

    /* With g_idx: pinned host memory, zeroed beforehand. When an index is bad the device fills it,
     * stays inside the planes, and leaves D unspecified. */
    struct coding_fault *fault;
};

/* The array's imaginary address, which is the same for every B in it. */
static inline char *coding_origin(const struct coding *coding)
{
    return (char *)coding->planes[PLANE_DATA].data;
}

/* Values col to col + cols - 1 of `rows` rows, each `row_step` after the one before. */
struct coding_window {
    int64_t expert;
    int64_t row, row_step, rows;
    int64_t col, cols;
};

/* For one matrix of B, or a block of that, which is not empty. */
struct coding_window coding_window(const struct coding *coding, const struct matrix *b);

/* One expert's, with N as the first axis of data, scales and zeros. A scale of uint8 is e8m0. */
struct matrix coding_plane(const struct coding *coding, enum plane plane, int64_t expert);

/* Whether two that have no offsets decode the same memory in the same way. */
bool coding_equals(const struct coding *a, const struct coding *b);

#endif
