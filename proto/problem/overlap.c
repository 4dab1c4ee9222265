/* Two elements meet when sum(stride_i * x_i) = target has a solution with each x_i in [0, most_i].
 * The search tries the longest stride first, where real layouts leave one or two choices. */
#include "proto/problem/overlap.h"

#include <stdlib.h>

#include "proto/base/limits.h"

enum {
    MAX_TERMS = 7
};

struct equation {
    struct term {
        int64_t stride, most;
    } terms[MAX_TERMS]; /* Distinct positive strides, longest first. */
    int count;
    int64_t target;
    struct overlap_search *search;
};

/* Adds stride * x for x in [least, most]. */
static void add_term(struct equation *equation, int64_t stride, int64_t least, int64_t most)
{
    equation->target -= stride * (stride < 0 ? most : least);
    stride = llabs(stride);
    if (stride == 0 || most == least)
        return;
    int at = 0;
    while (at < equation->count && equation->terms[at].stride > stride)
        at++;
    if (at == equation->count || equation->terms[at].stride != stride) {
        for (int i = equation->count++; i > at; i--)
            equation->terms[i] = equation->terms[i - 1];
        equation->terms[at] = (struct term){stride, 0};
    }
    equation->terms[at].most += most - least;
}

static int64_t gcd(int64_t a, int64_t b)
{
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static bool is_solvable(struct equation *equation, int first, int64_t target)
{
    if (first == equation->count || target < 0)
        return target == 0;
    const struct term term = equation->terms[first];
    int64_t divisor = term.stride, reach = 0;
    for (int i = first + 1; i < equation->count; i++) {
        divisor = gcd(divisor, equation->terms[i].stride);
        reach += equation->terms[i].stride * equation->terms[i].most;
    }
    if (target % divisor)
        return false;
    int64_t x = target > reach ? (target - reach + term.stride - 1) / term.stride : 0;
    for (; x <= term.most && x * term.stride <= target; x++)
        if (++equation->search->steps > LIMIT_OVERLAP_STEPS ||
            is_solvable(equation, first + 1, target - x * term.stride))
            return true;
    return false;
}

bool overlap_within(struct overlap_search *search, const struct matrix *matrix)
{
    if (matrix_is_empty(matrix))
        return false;
    if (matrix->groups == 1 && matrix->col_stride == 1 && matrix->row_stride >= matrix->cols)
        return false; /* The usual case, which needs no search. */
    const int64_t counts[] = {matrix->groups, matrix->rows, matrix->cols};
    const int64_t strides[] = {matrix->group_stride, matrix->row_stride, matrix->col_stride};
    /* Two indices first differ along some axis, where the difference can be taken as positive. */
    for (int axis = 0; axis < 3; axis++) {
        if (counts[axis] == 1)
            continue;
        struct equation equation = {.search = search};
        add_term(&equation, strides[axis], 1, counts[axis] - 1);
        for (int later = axis + 1; later < 3; later++)
            add_term(&equation, strides[later], 1 - counts[later], counts[later] - 1);
        if (is_solvable(&equation, 0, equation.target))
            return true;
    }
    return false;
}

static void add_axes(struct equation *equation, const struct matrix *matrix, int64_t sign)
{
    const int64_t unit = sign * (int64_t)element_size(matrix->type);
    add_term(equation, matrix->group_stride * unit, 0, matrix->groups - 1);
    add_term(equation, matrix->row_stride * unit, 0, matrix->rows - 1);
    add_term(equation, matrix->col_stride * unit, 0, matrix->cols - 1);
}

bool overlap_between(struct overlap_search *search, const struct matrix *a, const struct matrix *b)
{
    if (matrix_is_empty(a) || matrix_is_empty(b))
        return false;
    const int64_t distance = (int64_t)((uintptr_t)b->data - (uintptr_t)a->data);
    const struct extent a_extent = matrix_extent(a), b_extent = matrix_extent(b);
    if (distance >= a_extent.end - b_extent.first || distance <= a_extent.first - b_extent.end)
        return false;

    /* Elements of one size on one grid meet whole. Otherwise a byte of each must be matched. */
    const int64_t a_size = (int64_t)element_size(a->type), b_size = (int64_t)element_size(b->type);
    struct equation equation = {.target = distance, .search = search};
    search->steps -= LIMIT_OVERLAP_INPUT_STEPS;
    add_axes(&equation, a, 1);
    add_axes(&equation, b, -1);
    if (a_size != b_size || (a_size > 0 && distance % a_size))
        add_term(&equation, 1, 1 - b_size, a_size - 1);
    return is_solvable(&equation, 0, equation.target);
}

const char *overlap_doubt(const struct overlap_search *search)
{
    return search->steps > LIMIT_OVERLAP_STEPS ? ", or the strides are too tangled to tell" : "";
}
