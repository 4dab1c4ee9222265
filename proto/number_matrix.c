/* Converts strided matrices, by way of runs of adjacent elements. */
#include "proto/number.h"

enum {
    TILE = 64
};

static void convert_rows(const struct matrix *to, const struct matrix *from)
{
    const int64_t to_step = to->row_stride * (int64_t)element_size(to->type);
    const int64_t from_step = from->row_stride * (int64_t)element_size(from->type);
    for (int64_t i = 0; i < to->rows; i++)
        number_convert(to->type, (char *)to->data + i * to_step, from->type,
                       (char *)from->data + i * from_step, to->cols);
}

/* The tile is read along its own lines, so that a transpose happens within the cache. */
static void convert_tile(const struct matrix *to, const struct matrix *from)
{
    uint64_t room[2][TILE * TILE];
    struct matrix source = matrix_packed(from, matrix_is_column_major(from), 1), target = source;
    target.type = to->type;
    source.data = room[0];
    target.data = room[1];
    matrix_copy(&source, from);
    number_convert(to->type, target.data, from->type, source.data, to->rows * to->cols);
    matrix_copy(to, &target);
}

static void convert_group(const struct matrix *to, const struct matrix *from)
{
    if (to->col_stride == 1 && from->col_stride == 1 && to->cols >= TILE) {
        convert_rows(to, from);
        return;
    }
    for (int64_t i = 0; i < to->rows; i += TILE) {
        for (int64_t j = 0; j < to->cols; j += TILE) {
            const int64_t rows = to->rows - i < TILE ? to->rows - i : TILE;
            const int64_t cols = to->cols - j < TILE ? to->cols - j : TILE;
            const struct matrix target = matrix_window(to, i, j, rows, cols);
            const struct matrix source = matrix_window(from, i, j, rows, cols);
            convert_tile(&target, &source);
        }
    }
}

void number_convert_matrix(const struct matrix *to, const struct matrix *from)
{
    if (matrix_is_empty(to))
        return;
    for (int64_t group = 0; group < to->groups; group++) {
        struct matrix target = matrix_group(to, group), source = matrix_group(from, group);
        if (matrix_is_column_major(&target)) {
            target = matrix_transposed(&target);
            source = matrix_transposed(&source);
        }
        convert_group(&target, &source);
    }
}
