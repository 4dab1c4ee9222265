#include "daemon/core/plan/operations.h"

#include <stddef.h>
#include <sys/param.h>

void product_choose_slice(struct product *product, const struct device *device)
{
    const struct problem *problem = &product->problem;
    struct slice_shape *slice = &product->slice;
    *slice = device->ops->slice(device, problem);
    slice->rows = MIN(slice->rows, problem->d.rows);
    slice->cols = MIN(slice->cols, problem->d.cols);
    slice->depth = problem->a.data ? MIN(slice->depth, problem->a.cols) : problem->a.cols;
}

void product_set_operand(struct product *product, enum operand operand, const struct placed *placed)
{
    product->problem.operands[operand] = placed->matrix;
    product->sites[operand] = placed->site;
    if (placed->is_list)
        product->problem.b_offsets = UNPLACED;
    if (placed->coding)
        product->problem.b_coding = placed->coding;
}

static bool lie_alike(const struct matrix *a, const struct matrix *b)
{
    return a->data && b->data ? matrix_equals(a, b) : a->data == b->data;
}

bool product_try_gate(struct product *product, const struct device *device, const struct placed *b,
                      const struct placed *bias)
{
    struct product gated = *product;
    struct problem *problem = &gated.problem;
    if (!device->ops->gates || !problem->a.data || !lie_alike(&problem->b, &b->matrix) ||
        !lie_alike(&problem->bias, &bias->matrix) || b->is_list != (problem->b_offsets != NULL) ||
        !b->coding != !problem->b_coding)
        return false;
    problem->gate =
        (struct gate){.is_there = true, .b_offsets = problem->b_offsets, .b_coding = b->coding};
    gated.gate_site = b->site;
    gated.gate_bias_site = bias->site;
    if (!device->ops->gates(device, problem))
        return false;
    *product = gated;
    return true;
}

/* From where the device reads them, so that both see the same, whatever a client writes. */
void operations_add_read_of_sizes(struct plan *plan, const struct product *product)
{
    const struct matrix *sizes = &product->problem.sizes;
    const struct site site = {.slot = plan_notes_slot(plan),
                              .offset_bytes = offsetof(struct notes, sizes)};
    const struct matrix packed = matrix_packed(sizes, false, 1);
    plan->sizes_operation = plan->operation_count;
    struct move *move = &draft_add_operation(plan, OPERATION_COPY)->move;
    *move = draft_move(plan, &packed, site, sizes, product->sites[OPERAND_SIZES]);
    plan->host_sizes = move->copy.to;
    plan->notes_bytes += matrix_bytes(&packed);
}

static void complete_product(struct plan *plan, struct product *product)
{
    struct problem *problem = &product->problem;
    const struct slice_shape *slice = &product->slice;
    if (slice->depth < problem->a.cols) {
        const struct placed sums =
            placed_in_scratch(plan, element_sum_type(problem->a.type), slice->rows, slice->cols, 1);
        product->carry = sums.matrix;
        product->carry_site = sums.site;
    }
    problem->summation = plan->device->ops->summation(plan->device, problem);
    if (problem->a.data)
        plan->flops += 2.0 * (double)problem->a.rows * (double)problem->a.cols *
                       (double)problem->b.cols * (double)plan_round_count(plan) *
                       (double)(product->later_count + 1) * (problem->gate.is_there ? 2 : 1);
}

void operations_add_product(struct plan *plan, struct product *product)
{
    const struct matrix *d = &product->problem.d;
    complete_product(plan, product);
    draft_add_operation(plan, OPERATION_PRODUCT)->product = *product;
    plan->whole &= product->later_count == 0 && product->slice.rows == d->rows &&
                   product->slice.cols == d->cols && !product->carry.data;
}

void operations_add_scan(struct plan *plan, struct scan *scan)
{
    struct product block = scan->product;
    problem_narrow(&block.problem, AXIS_N, 0, scan->block_cols);
    product_choose_slice(&block, plan->device);
    scan->product.slice = block.slice;
    complete_product(plan, &scan->product);
    draft_add_operation(plan, OPERATION_SCAN)->scan = *scan;
}

void operations_add_pass(struct plan *plan, const struct pass *pass,
                         const struct placed *const operands[PASS_OPERAND_COUNT])
{
    struct passage *passage = &draft_add_operation(plan, OPERATION_PASS)->passage;
    passage->pass = *pass;
    for (enum pass_operand operand = 0; operand < PASS_OPERAND_COUNT; operand++) {
        if (!operands[operand])
            continue;
        passage->pass.operands[operand] = operands[operand]->matrix;
        passage->sites[operand] = operands[operand]->site;
    }
}
