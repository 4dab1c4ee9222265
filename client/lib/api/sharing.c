#include "client/lib/api/sharing.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/api/operands.h"
#include "client/lib/api/quantized.h"

/* ---- The quick look */

struct range {
    uint64_t first, end;
};

static void extend(struct range *range, int64_t count, int64_t stride, uint64_t size)
{
    if (count > 1)
        *(stride < 0 ? &range->first : &range->end) += (uint64_t)(count - 1) * stride * size;
}

/* The view has not been checked. If it is invalid this may be any range, and it will be refused. */
static struct range range_of(const gemmd_view *view)
{
    const uint64_t size = element_size((enum element)view->type);
    const uint64_t start = (uintptr_t)view->data + view->offset * size;
    struct range range = {start, start + size};
    extend(&range, view->groups, view->group_stride, size);
    extend(&range, view->rows, view->row_stride, size);
    extend(&range, view->cols, view->col_stride, size);
    return range;
}

/* Widens each operand's hull. False unless D lies above all the earlier ones, and B is plain. */
static bool widen(struct range hulls[OPERAND_COUNT], const gemmd_problem *problem)
{
    struct positions positions = operands_positions(problem);
    for (size_t position; positions_take(&positions, &position);) {
        const gemmd_view *view = operands_view(problem, position);
        const enum operand operand = operand_at(position);
        if (view_is_quantized(view))
            return false;
        if (!view->data || (operand == OPERAND_C && memcmp(view, &problem->d, sizeof *view) == 0))
            continue;
        const struct range range = range_of(view);
        struct range *hull = &hulls[operand];
        if (operand == OPERAND_D && range.first < hull->end)
            return false;
        hull->first = range.first < hull->first ? range.first : hull->first;
        hull->end = range.end > hull->end ? range.end : hull->end;
    }
    return true;
}

bool sharing_is_possible(const gemmd_problem *problems, size_t count)
{
    struct range hulls[OPERAND_COUNT];
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        hulls[operand] = (struct range){UINT64_MAX, 0};
    for (size_t i = 0; i < count; i++) {
        gemmd_problem spare;
        const gemmd_problem *problem;
        struct error ignored;
        if (!operands_read_problem(problems, i, &spare, &problem, &ignored) &&
            !widen(hulls, problem))
            return true;
    }
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        if (operand != OPERAND_D && hulls[operand].first < hulls[OPERAND_D].end &&
            hulls[OPERAND_D].first < hulls[operand].end)
            return true;
    return false;
}

/* ---- The exact search */

struct claims {
    struct claim *items;
    size_t count, capacity;
};

static bool grow(struct claims *claims)
{
    const size_t capacity = 2 * claims->capacity + OPERAND_COUNT;
    struct claim *grown = reallocarray(claims->items, capacity, sizeof *grown);
    if (!grown)
        return false;
    claims->items = grown;
    claims->capacity = capacity;
    return true;
}

/* False without memory. */
static bool add_claim(struct claims *claims, const struct given *given, size_t index)
{
    if (!given->matrix.data)
        return true;
    if (claims->count == claims->capacity && !grow(claims))
        return false;
    claims->items[claims->count++] =
        (struct claim){.matrix = given->matrix, .problem = index, .operand = given->operand};
    return true;
}

/* Gives how many of `givens` the view has filled. */
static size_t read_position(const gemmd_problem *problem, size_t position,
                            struct given givens[PLANE_COUNT])
{
    const gemmd_view *view = operands_view(problem, position);
    struct error ignored;
    if (operand_at(position) != OPERAND_B || !view_is_quantized(view))
        return operands_read(problem, position, givens, &ignored) ? 0 : 1;
    return quantized_read(view, OPERAND_B, operands_use_b(problem), givens, &ignored) ? 0
                                                                                      : PLANE_COUNT;
}

/* False without memory. It passes over what is invalid, which is refused later. */
static bool add_claims(struct claims *claims, const gemmd_problem *problems, size_t index)
{
    gemmd_problem spare;
    const gemmd_problem *problem;
    struct error ignored;
    if (operands_read_problem(problems, index, &spare, &problem, &ignored))
        return true;
    struct positions positions = operands_positions(problem);
    for (size_t position; positions_take(&positions, &position);) {
        struct given givens[PLANE_COUNT];
        for (size_t i = read_position(problem, position, givens); i-- > 0;)
            if (!add_claim(claims, &givens[i], index))
                return false;
    }
    return true;
}

struct clash *sharing_find(const gemmd_problem *problems, size_t count)
{
    struct claims claims = {0};
    struct clash *clashes = calloc(count, sizeof *clashes);
    for (size_t i = 0; clashes && i < count; i++) {
        if (add_claims(&claims, problems, i))
            continue;
        free(clashes);
        clashes = NULL;
    }
    if (clashes && claims.count > 0)
        clashes_find(claims.items, claims.count, clashes);
    free(claims.items);
    return clashes;
}

enum status sharing_check(const struct clash *clash, struct error *error)
{
    if (!clash || !clash->found)
        return STATUS_OK;
    return failure(error, STATUS_INVALID,
                   "%s overlaps %s of problem %zu%s; only tensors keep a call's problems in order",
                   operand_name(clash->operand), operand_name(clash->other_operand),
                   clash->other_problem,
                   clash->doubtful ? ", or the strides are too tangled to tell" : "");
}
