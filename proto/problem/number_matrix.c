/* Converts strided matrices, by way of runs of adjacent elements. */
#include "proto/problem/number.h"

static void convert_rows(const struct matrix *to, const struct matrix *from)
{
    const int64_t to_step = to->row_stride * (int64_t)element_size(to->type);
    const int64_t from_step = from->row_stride * (int64_t)element_size(from->type);
    for (int64_t i = 0; i < to->rows; i++)
        number_convert(to->type, (char *)to->data + i * to_step, from->type,
                       (char *)from->data + i * from_step, to->cols);
}

/* The block is read along its own lines, so that a transpose happens within the cache. */
static void convert_block(const struct matrix *to, const struct matrix *from)
{
    uint64_t room[2][MATRIX_BLOCK * MATRIX_BLOCK];
    struct matrix source = matrix_packed(from, matrix_is_column_major(from), 1), target = source;
    target.type = to->type;
    source.data = room[0];
    target.data = room[1];
    matrix_copy(&source, from);
    number_convert(to->type, target.data, from->type, source.data, to->rows * to->cols);
    matrix_copy(to, &target);
}

void number_convert_matrix(const struct matrix *to, const struct matrix *from)
{
    matrix_apply(&(struct matrix_pass){convert_rows, MATRIX_BLOCK, convert_block}, to, from);
}
