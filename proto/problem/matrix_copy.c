/* Copies between strided matrices in host memory. */
#include <string.h>
#include <sys/param.h>

#include "proto/problem/matrix.h"

static void apply_to_group(const struct matrix_pass *pass, const struct matrix *to,
                           const struct matrix *from)
{
    if (to->col_stride == 1 && (!from->data || from->col_stride == 1) &&
        to->cols >= pass->least_cols) {
        pass->rows(to, from);
        return;
    }
    for (int64_t i = 0; i < to->rows; i += MATRIX_BLOCK) {
        for (int64_t j = 0; j < to->cols; j += MATRIX_BLOCK) {
            const int64_t rows = MIN(to->rows - i, MATRIX_BLOCK);
            const int64_t cols = MIN(to->cols - j, MATRIX_BLOCK);
            const struct matrix target = matrix_window(to, i, j, rows, cols);
            const struct matrix source = matrix_window(from, i, j, rows, cols);
            pass->block(&target, &source);
        }
    }
}

void matrix_apply(const struct matrix_pass *pass, const struct matrix *to,
                  const struct matrix *from)
{
    if (matrix_is_empty(to))
        return;
    for (int64_t group = 0; group < to->groups; group++) {
        struct matrix target = matrix_group(to, group), source = matrix_group(from, group);
        if (matrix_is_column_major(&target)) {
            target = matrix_transposed(&target);
            source = matrix_transposed(&source);
        }
        apply_to_group(pass, &target, &source);
    }
}

/* Inlined for each `size`, so that the memcpy is one move, aligned or not. */
static inline __attribute__((always_inline)) void
copy_elements(const struct matrix *to, const struct matrix *from, int64_t size)
{
    static const uint64_t zero = 0;
    const int64_t cols = to->cols, to_step = to->col_stride * size;
    const int64_t from_step = from->data ? from->col_stride * size : 0;
    for (int64_t i = 0; i < to->rows; i++) {
        char *target = (char *)to->data + i * to->row_stride * size;
        const char *source =
            from->data ? (char *)from->data + i * from->row_stride * size : (const char *)&zero;
        for (int64_t j = 0; j < cols; j++)
            memcpy(target + j * to_step, source + j * from_step, (size_t)size);
    }
}

static void copy_block(const struct matrix *to, const struct matrix *from)
{
    switch (element_size(to->type)) {
    case 1:
        copy_elements(to, from, 1);
        break;
    case 2:
        copy_elements(to, from, 2);
        break;
    case 4:
        copy_elements(to, from, 4);
        break;
    default:
        copy_elements(to, from, 8);
    }
}

static void copy_rows(const struct matrix *to, const struct matrix *from)
{
    const int64_t size = (int64_t)element_size(to->type);
    for (int64_t i = 0; i < to->rows; i++) {
        char *target = (char *)to->data + i * to->row_stride * size;
        if (from->data)
            memcpy(target, (char *)from->data + i * from->row_stride * size, to->cols * size);
        else
            memset(target, 0, to->cols * size);
    }
}

void matrix_copy(const struct matrix *to, const struct matrix *from)
{
    matrix_apply(&(struct matrix_pass){.rows = copy_rows, .block = copy_block}, to, from);
}
