#include "daemon/core/plan/slices.h"

#include <sys/param.h>

/* Tiles of different problems run side by side, so one tile's time counts only when it is long. */
uint64_t slices_cost_ns(const struct product *product, const struct device *device,
                        const struct problem *slice)
{
    const uint64_t cost_ns = device->ops->cost_ns(device, slice);
    const int64_t depth = slice->a.data ? MIN(slice->a.cols, product->slice.depth) : 0;
    const uint64_t tile_ns = (uint64_t)((float)depth * product->slice.depth_ns);
    return tile_ns > device->quantum_ns / 2 ? MAX(cost_ns, tile_ns) : cost_ns;
}

/* Every piece of k but the last only adds to the raw sums. */
static void carry_sums(const struct matrix *carry, bool is_first, bool is_last,
                       struct problem *slice)
{
    const struct matrix sums = matrix_window(carry, 0, 0, slice->d.rows, slice->d.cols);
    if (!is_last) {
        problem_drop_epilogue(slice);
        slice->d = sums;
    }
    if (!is_first)
        slice->carry = sums;
}

static void move_along_batch(const struct product *product, int64_t index, struct problem *problem)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct matrix *matrix = &problem->operands[operand];
        if (matrix->data)
            matrix->data = (char *)matrix->data + index * product->batch_strides_bytes[operand];
    }
}

static void pass(const struct product *product, const struct cursor *at,
                 const struct slice_shape *piece, const struct slice_shape *all, struct step *step)
{
    struct cursor next = *at;
    if ((next.depth += piece->depth) == all->depth) {
        next.depth = 0;
        next.col += piece->cols;
    }
    if (next.col == all->cols) {
        next.col = 0;
        next.row += piece->rows;
    }
    if (next.row == all->rows && next.group < product->later_count) {
        next.row = 0;
        next.group++;
    }
    step->next = next;
    step->is_last = next.row == all->rows;
}

void slices_cut(const struct placement *placement, const struct product *product,
                struct slice_shape most, const struct cursor *at, struct step *step)
{
    struct problem *slice = &step->slice;
    const struct slice_shape all = {
        .rows = slice->d.rows, .cols = slice->d.cols, .depth = slice->a.cols - slice->lead};
    const struct slice_shape piece = {.rows = MIN(most.rows, all.rows - at->row),
                                      .cols = MIN(most.cols, all.cols - at->col),
                                      .depth = MIN(most.depth, all.depth - at->depth)};
    problem_narrow(slice, AXIS_M, at->row, piece.rows);
    problem_narrow(slice, AXIS_N, at->col, piece.cols);
    problem_narrow(slice, AXIS_K, at->depth, slice->lead + piece.depth);
    if (piece.depth < all.depth) {
        const struct matrix carry =
            placement_matrix(placement, &product->carry, product->carry_site);
        carry_sums(&carry, at->depth == 0, at->depth + piece.depth == all.depth, slice);
    }
    pass(product, at, &piece, &all, step);
    step->kind = STEP_SLICE;
    step->follows = piece.depth < all.depth; /* All its slices use the same raw sums. */
    step->cost_ns = slices_cost_ns(product, placement->plan->device, slice);
    step->rows_done = most.by_groups || product->later_count > 0 ? 0 : step->next.row;
}

void slices_peek(const struct placement *placement, const struct product *product,
                 const struct part *part, const struct cursor *at, struct step *step)
{
    struct slice_shape most = product->slice;
    placement_problem(placement, product, &step->slice);
    if (at->group > 0)
        move_along_batch(product, at->group, &step->slice);
    if (most.by_groups)
        parts_narrow(part, &step->slice, &most);
    slices_cut(placement, product, most, at, step);
}
