#include "daemon/core/run/stack.h"

bool stack_matches(const struct run *a, const struct run *b)
{
    const struct product *p = plan_product(a->plan), *q = plan_product(b->plan);
    if (!stacking_matches(a->plan, b->plan))
        return false;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        if (p->problem.operands[operand].data && !stacking_joins(operand) &&
            a->progress.placement.addresses[p->sources[operand]] !=
                b->progress.placement.addresses[q->sources[operand]])
            return false;
    return !p->problem.b_coding ||
           coding_equals(a->progress.placement.codings, b->progress.placement.codings);
}

uint64_t stack_cost_ns(const struct plan *plan, int64_t rows)
{
    struct problem tall = plan_product(plan)->problem;
    tall.a.rows = tall.d.rows = rows;
    return plan->device->ops->cost_ns(plan->device, &tall);
}

void stack_lay_out(const struct run *first, int64_t rows, char **arena, struct problem *stack)
{
    const struct product *product = plan_product(first->plan);
    *stack = product->problem;
    stack->b_coding = placement_coding(&first->progress.placement, stack->b_coding);
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct matrix *matrix = &stack->operands[operand];
        if (!matrix->data || !stacking_joins(operand)) {
            *matrix = placement_matrix(&first->progress.placement, matrix, product->sites[operand]);
            continue;
        }
        *matrix = stacking_layout(first->plan, operand, rows);
        matrix->data = *arena;
        *arena += layout_bytes(matrix);
    }
}

/* A heavy run's other lanes move its operands between the host and its own scratch. */
static struct matrix own_rows(const struct run *run, enum operand operand)
{
    const struct placement *placement = &run->progress.placement;
    const struct product *product = plan_product(run->plan);
    const uint32_t slot = product->sources[operand];
    if (run->progress.light)
        return placement_matrix(placement, &run->plan->slots[slot].layout,
                                (struct site){.slot = slot});
    return placement_matrix(placement, &product->problem.operands[operand],
                            product->sites[operand]);
}

int64_t stack_add_copies(const struct run *run, const struct problem *stack, int64_t row,
                         struct stage *stage)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        if (!stack->operands[operand].data || !stacking_joins(operand))
            continue;
        const struct matrix own = own_rows(run, operand);
        const struct matrix rows =
            matrix_window(&stack->operands[operand], row, 0, own.rows, own.cols);
        if (operand_traits[operand].written)
            stage->copies_out[stage->copy_out_count++] = (struct copy){own, rows};
        else
            stage->copies_in[stage->copy_in_count++] = (struct copy){rows, own};
    }
    return plan_product(run->plan)->problem.d.rows;
}
