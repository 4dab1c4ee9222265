/* Copies between strided matrices in host memory. */
#include <string.h>

#include "proto/matrix.h"

/* Square blocks keep both sides of a transposing copy in the cache. */
enum {
    BLOCK = 64
};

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

static void copy_group(const struct matrix *to, const struct matrix *from)
{
    if (to->col_stride == 1 && (!from->data || from->col_stride == 1)) {
        copy_rows(to, from);
        return;
    }
    for (int64_t i = 0; i < to->rows; i += BLOCK) {
        for (int64_t j = 0; j < to->cols; j += BLOCK) {
            const int64_t rows = to->rows - i < BLOCK ? to->rows - i : BLOCK;
            const int64_t cols = to->cols - j < BLOCK ? to->cols - j : BLOCK;
            const struct matrix target = matrix_window(to, i, j, rows, cols);
            const struct matrix source = matrix_window(from, i, j, rows, cols);
            copy_block(&target, &source);
        }
    }
}

void matrix_copy(const struct matrix *to, const struct matrix *from)
{
    if (matrix_is_empty(to))
        return;
    for (int64_t group = 0; group < to->groups; group++) {
        struct matrix target = matrix_group(to, group), source = matrix_group(from, group);
        if (matrix_is_column_major(&target)) {
            target = matrix_transposed(&target);
            source = matrix_transposed(&source);
        }
        copy_group(&target, &source);
    }
}
