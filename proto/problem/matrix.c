#include "proto/problem/matrix.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base/limits.h"

/* Whether `count` steps of `stride` elements stay far from overflow, in bytes too. */
static bool axis_fits(int64_t count, int64_t stride)
{
    int64_t span;
    return stride >= -LIMIT_SPAN && stride <= LIMIT_SPAN &&
           !__builtin_mul_overflow(count > 0 ? count - 1 : 0, llabs(stride), &span) &&
           span <= LIMIT_SPAN;
}

enum status matrix_check(const struct matrix *matrix, const char *name, struct error *error)
{
    if (element_bits(matrix->type) == 0)
        return failure(error, STATUS_UNSUPPORTED, "%s has the unknown type %d", name, matrix->type);
    if (element_size(matrix->type) == 0)
        return failure(error, STATUS_UNSUPPORTED,
                       "%s is %s, whose elements are less than a byte; view its bytes as uint8",
                       name, element_name(matrix->type));
    if (matrix->rows < 0 || matrix->rows > LIMIT_DIMENSION || matrix->cols < 0 ||
        matrix->cols > LIMIT_DIMENSION)
        return failure(error, STATUS_INVALID,
                       "%s is %" PRId64 "x%" PRId64 ", but a dimension is from 0 to %d", name,
                       matrix->rows, matrix->cols, LIMIT_DIMENSION);
    if (matrix->groups < 0 || matrix->groups > LIMIT_GROUPS)
        return failure(error, STATUS_INVALID, "%s has %" PRId64 " groups, but the limit is %d",
                       name, matrix->groups, LIMIT_GROUPS);
    if (!axis_fits(matrix->groups, matrix->group_stride) ||
        !axis_fits(matrix->rows, matrix->row_stride) ||
        !axis_fits(matrix->cols, matrix->col_stride))
        return failure(error, STATUS_INVALID,
                       "%s has group, row and column strides of %" PRId64 ", %" PRId64
                       " and %" PRId64 ", which reach past any memory",
                       name, matrix->group_stride, matrix->row_stride, matrix->col_stride);
    int64_t count;
    if (__builtin_mul_overflow(matrix->rows * matrix->cols, matrix->groups, &count) ||
        count > LIMIT_SPAN)
        return failure(error, STATUS_INVALID,
                       "%s is %" PRId64 "x%" PRId64 ", which is more than any memory holds", name,
                       matrix->rows, matrix->cols);
    return STATUS_OK;
}

bool matrix_is_empty(const struct matrix *matrix)
{
    return matrix->groups == 0 || matrix->rows == 0 || matrix->cols == 0;
}

struct extent matrix_extent(const struct matrix *matrix)
{
    if (matrix_is_empty(matrix))
        return (struct extent){0, 0};
    const int64_t size = (int64_t)element_size(matrix->type);
    const int64_t groups = (matrix->groups - 1) * matrix->group_stride;
    const int64_t rows = (matrix->rows - 1) * matrix->row_stride;
    const int64_t cols = (matrix->cols - 1) * matrix->col_stride;
    const int64_t back = (groups < 0 ? groups : 0) + (rows < 0 ? rows : 0) + (cols < 0 ? cols : 0);
    return (struct extent){back * size, (groups + rows + cols - back + 1) * size};
}

uint64_t matrix_bytes(const struct matrix *matrix)
{
    return (uint64_t)(matrix->groups * matrix->rows * matrix->cols) * element_size(matrix->type);
}

bool matrix_is_column_major(const struct matrix *matrix)
{
    if (matrix->rows <= 1 || matrix->cols <= 1)
        return matrix->rows > 1;
    return llabs(matrix->row_stride) < llabs(matrix->col_stride);
}

bool matrix_equals(const struct matrix *a, const struct matrix *b)
{
    return a->data == b->data && a->type == b->type && a->groups == b->groups &&
           a->rows == b->rows && a->cols == b->cols &&
           (a->groups <= 1 || a->group_stride == b->group_stride) &&
           (a->rows <= 1 || a->row_stride == b->row_stride) &&
           (a->cols <= 1 || a->col_stride == b->col_stride);
}

struct matrix matrix_packed(const struct matrix *like, bool column_major, int64_t align_bytes)
{
    const int64_t size = (int64_t)element_size(like->type);
    const int64_t unit = align_bytes > size && size > 0 ? align_bytes >> __builtin_ctzll(size) : 1;
    const int64_t line = ((column_major ? like->rows : like->cols) + unit - 1) & -unit;
    struct matrix packed = *like;
    packed.data = NULL;
    packed.row_stride = column_major ? 1 : line;
    packed.col_stride = column_major ? line : 1;
    packed.group_stride = like->groups > 1 ? line * (column_major ? like->cols : like->rows) : 0;
    return packed;
}

struct matrix matrix_transposed(const struct matrix *matrix)
{
    struct matrix flipped = *matrix;
    flipped.rows = matrix->cols;
    flipped.cols = matrix->rows;
    flipped.row_stride = matrix->col_stride;
    flipped.col_stride = matrix->row_stride;
    return flipped;
}

static void *element_at(const struct matrix *matrix, int64_t index)
{
    if (!matrix->data)
        return NULL;
    return (char *)matrix->data + index * (int64_t)element_size(matrix->type);
}

struct matrix matrix_group(const struct matrix *matrix, int64_t group)
{
    struct matrix one = *matrix;
    one.data = element_at(matrix, group * matrix->group_stride);
    one.groups = 1;
    one.group_stride = 0;
    return one;
}

struct matrix matrix_window(const struct matrix *matrix, int64_t row, int64_t col, int64_t rows,
                            int64_t cols)
{
    struct matrix window = *matrix;
    window.data = element_at(matrix, row * matrix->row_stride + col * matrix->col_stride);
    window.rows = rows;
    window.cols = cols;
    return window;
}
