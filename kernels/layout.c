#include "kernels/layout.h"

/* Long lines start on a cache line, or each tile's read would touch one more. */
enum {
    CACHE_LINE_BYTES = 128,
    LONG_LINE_BYTES = 1024,
    SHORT_LINE_ALIGN_BYTES = 16
};

static bool stride_obeys(const struct layout_rule *rule, int64_t stride_bytes)
{
    return stride_bytes >= 0 && stride_bytes < INT64_C(1) << 40 &&
           (stride_bytes & (rule->align_bytes - 1)) == 0;
}

static bool adopt_rows(const struct layout_rule *rule, struct matrix *matrix)
{
    const int64_t size = (int64_t)element_size(matrix->type);
    struct matrix tidy = *matrix;
    if (tidy.cols == 1)
        tidy.col_stride = 1;
    if (tidy.rows == 1)
        tidy.row_stride = matrix_packed(matrix, false, rule->align_bytes).row_stride;
    if (tidy.groups == 1)
        tidy.group_stride = 0;
    if (tidy.col_stride != 1 || tidy.row_stride < tidy.cols ||
        !stride_obeys(rule, tidy.row_stride * size) ||
        !stride_obeys(rule, tidy.group_stride * size))
        return false;
    *matrix = tidy;
    return true;
}

bool layout_adopt(const struct layout_rule *rule, struct matrix *matrix)
{
    if ((uintptr_t)matrix->data & (uintptr_t)(rule->align_bytes - 1))
        return false;
    if (rule->row_major && adopt_rows(rule, matrix))
        return true;
    struct matrix flipped = matrix_transposed(matrix);
    if (!rule->column_major || !adopt_rows(rule, &flipped))
        return false;
    *matrix = matrix_transposed(&flipped);
    return true;
}

struct matrix layout_repack(const struct layout_rule *rule, const struct matrix *matrix)
{
    const bool column_major =
        rule->column_major && (!rule->row_major || matrix_is_column_major(matrix));
    const int64_t line_bytes =
        (column_major ? matrix->rows : matrix->cols) * (int64_t)element_size(matrix->type);
    int64_t align_bytes = line_bytes >= LONG_LINE_BYTES ? CACHE_LINE_BYTES : SHORT_LINE_ALIGN_BYTES;
    if (align_bytes < rule->align_bytes)
        align_bytes = rule->align_bytes;
    return matrix_packed(matrix, column_major, align_bytes);
}

uint64_t layout_bytes(const struct matrix *repacked)
{
    const uint64_t end = (uint64_t)matrix_extent(repacked).end;
    return (end + LAYOUT_BASE_BYTES - 1) / LAYOUT_BASE_BYTES * LAYOUT_BASE_BYTES;
}
