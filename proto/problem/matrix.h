/* A strided matrix, or a stack of them, and the arithmetic on its layout. */
#ifndef PROTO_MATRIX_H
#define PROTO_MATRIX_H

#include <inttypes.h>
#include <stdbool.h>

#include "proto/base/error.h"
#include "proto/problem/element.h"

/* Element (g, i, j) is at data + g * group_stride + i * row_stride + j * col_stride. Strides count
 * elements, and may be zero or negative. A plain matrix has one group. */
struct matrix {
    void *data;
    enum element type;
    int64_t groups, rows, cols;
    int64_t group_stride, row_stride, col_stride;
};

/* For messages. */
#define SHAPE "%" PRId64 "x%" PRId64
#define SHAPE_OF(matrix) (matrix)->rows, (matrix)->cols

/* Two matrices of one shape and type, with any strides. Where from.data is NULL, `to` becomes zero.
 */
struct copy {
    struct matrix to, from;
};

/* The bytes [first, end) that a matrix spans, counted from its `data`. */
struct extent {
    int64_t first, end;
};

/* Refuses an unknown type, a dimension past the limits, and a span or size that overflows. `name`
 * stands for the matrix in the message. Every other function takes a matrix that has passed. */
enum status matrix_check(const struct matrix *matrix, const char *name, struct error *error);

/* A range of bytes as one row, with `data` NULL. It may be as long as LIMIT_SPAN. */
static inline struct matrix matrix_of_bytes(uint64_t size_bytes)
{
    return (struct matrix){NULL, ELEMENT_UINT8, 1, 1, (int64_t)size_bytes, 0, 0, 1};
}

bool matrix_is_empty(const struct matrix *matrix);
struct extent matrix_extent(const struct matrix *matrix);

/* The size of its elements laid end to end. */
uint64_t matrix_bytes(const struct matrix *matrix);

/* Whether a step down a column is the shorter step in memory. */
bool matrix_is_column_major(const struct matrix *matrix);

/* Whether two are the same elements in the same order. */
bool matrix_equals(const struct matrix *a, const struct matrix *b);

/* The same shape with `data` NULL, laid out in rows or in columns that start at multiples of
 * `align_bytes`, a power of two; 1 leaves no gaps. */
struct matrix matrix_packed(const struct matrix *like, bool column_major, int64_t align_bytes);

struct matrix matrix_transposed(const struct matrix *matrix);
struct matrix matrix_group(const struct matrix *matrix, int64_t group);

/* A block of every group. A NULL `data` stays NULL. */
struct matrix matrix_window(const struct matrix *matrix, int64_t row, int64_t col, int64_t rows,
                            int64_t cols);

/* How to turn one matrix into another of its shape. */
struct matrix_pass {
    /* For a whole group, if both sides have adjacent elements in rows at least this long. */
    void (*rows)(const struct matrix *to, const struct matrix *from);
    int64_t least_cols;
    /* Otherwise for each square of up to MATRIX_BLOCK, which a transpose keeps in the cache. */
    void (*block)(const struct matrix *to, const struct matrix *from);
};

enum {
    MATRIX_BLOCK = 64
};

/* Applies it to every group, transposing both sides where `to` is column-major. */
void matrix_apply(const struct matrix_pass *pass, const struct matrix *to,
                  const struct matrix *from);

/* Copies between host matrices of one shape and type, or writes zeros where from->data is NULL. */
void matrix_copy(const struct matrix *to, const struct matrix *from);

#endif
