#include "daemon/core/plan/stacking.h"

struct matrix stacking_layout(const struct plan *plan, enum operand operand, int64_t rows)
{
    const struct problem *problem = &plan_product(plan)->problem;
    struct layout_rule rule = {.row_major = true, .align_bytes = 1};
    if (operand_traits[operand].is_factor)
        rule.align_bytes = plan->device->ops->layout(plan->device, problem, operand).align_bytes;
    struct matrix tall = problem->operands[operand];
    tall.rows = rows;
    return layout_repack(&rule, &tall);
}

uint64_t stacking_bytes(const struct plan *plan)
{
    const struct device *device = plan->device;
    const struct product *product = plan_product(plan);
    const struct problem *problem = &product->problem;
    if (!device->stacks || plan->notes_bytes || plan->copies_planes || !problem->a.data ||
        problem->d.rows > STACK_MAX_ROWS / 2 ||
        !device->ops->layout(device, problem, OPERAND_A).row_major)
        return 0;
    uint64_t size_bytes = 0;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        if (!problem->operands[operand].data)
            continue;
        if (stacking_joins(operand)) {
            const struct matrix rows = stacking_layout(plan, operand, problem->d.rows);
            size_bytes += layout_bytes(&rows);
        } else if (product->sites[operand].slot != product->sources[operand]) {
            return 0;
        }
    }
    return size_bytes;
}

static bool operands_match(const struct matrix *a, const struct matrix *b, enum operand operand)
{
    if (!a->data || !b->data)
        return a->data == b->data;
    return stacking_joins(operand) ? a->type == b->type : matrix_equals(a, b);
}

bool stacking_matches(const struct plan *a, const struct plan *b)
{
    const struct problem *p = &plan_product(a)->problem, *q = &plan_product(b)->problem;
    if (a == b)
        return true;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        if (!operands_match(&p->operands[operand], &q->operands[operand], operand))
            return false;
    return p->summation == q->summation && p->alpha == q->alpha && p->beta == q->beta &&
           p->activation == q->activation && p->tf32 == q->tf32 &&
           p->has_block_scales == q->has_block_scales && !p->b_coding == !q->b_coding;
}
