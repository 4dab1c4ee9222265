#include "proto/problem/coding.h"

#include <string.h>

struct coding_window coding_window(const struct coding *coding, const struct matrix *b)
{
    const struct coding_terms *terms = &coding->terms;
    const struct matrix lines = coding->is_transposed ? *b : matrix_transposed(b);
    const int64_t start =
        ((intptr_t)b->data - (intptr_t)coding_origin(coding)) / (int64_t)element_size(b->type);
    return (struct coding_window){.expert = start / terms->cols / terms->rows,
                                  .row = start / terms->cols % terms->rows,
                                  .row_step = lines.row_stride / terms->cols,
                                  .rows = lines.rows,
                                  .col = start % terms->cols,
                                  .cols = lines.cols};
}

struct matrix coding_plane(const struct coding *coding, enum plane plane, int64_t expert)
{
    const int64_t *offsets = coding->offsets[plane];
    struct matrix one = matrix_group(&coding->planes[plane], offsets ? 0 : expert);
    if (offsets)
        one.data = (char *)one.data + offsets[expert] * (int64_t)element_size(one.type);
    if (plane == PLANE_SCALES && one.type == ELEMENT_UINT8)
        one.type = ELEMENT_E8M0;
    const bool flips = plane <= PLANE_ZEROS && format_traits(coding->terms.format)->is_transposed;
    return flips ? matrix_transposed(&one) : one;
}

bool coding_equals(const struct coding *a, const struct coding *b)
{
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        if (!matrix_equals(&a->planes[plane], &b->planes[plane]))
            return false;
    return memcmp(&a->terms, &b->terms, sizeof a->terms) == 0;
}
