/* The plan of one product, or of a batch of them. */
#include "daemon/core/plan/builtin.h"
#include "daemon/core/plan/operations.h"
#include "daemon/core/plan/slices.h"
#include "daemon/core/plan/stacking.h"
#include "daemon/core/plan/statement.h"
#include "daemon/core/plan/weight.h"

struct drafting {
    struct plan *plan;
    struct statement statement;
    struct product product;
};

/* A is the last to go up, so that the product can start on its first rows. */
static void for_each_used(struct drafting *drafting, void (*visit)(struct drafting *, enum operand))
{
    for (int turn = 0; turn < 3; turn++)
        for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
            if (drafting->product.problem.operands[operand].data &&
                turn == (operand_traits[operand].written ? 2 : operand == OPERAND_A))
                visit(drafting, operand);
}

static void add_slots(struct drafting *drafting, enum operand operand)
{
    struct source *source = &drafting->statement.sources[operand];
    source->matrix = drafting->statement.problem.operands[operand];
    weight_add_slots(drafting->plan, source);
    drafting->product.sources[operand] = source->slot;
}

static bool is_banded(const struct product *product, enum operand operand, const struct move *move)
{
    return product->slice.rows < product->problem.d.rows && !product->slice.by_groups &&
           product->later_count == 0 && move->copy.to.groups == 1 &&
           (operand == OPERAND_A || operand == OPERAND_D);
}

static void keep_first_of_batch(struct product *product, enum operand operand)
{
    struct matrix *stack = &product->problem.operands[operand];
    if (stack->groups < 2)
        return;
    product->batch_strides_bytes[operand] =
        stack->group_stride * (int64_t)element_size(stack->type);
    stack->groups = 1;
    stack->group_stride = 0;
}

static void place(struct drafting *drafting, enum operand operand)
{
    const struct device *device = drafting->plan->device;
    struct product *product = &drafting->product;
    const bool is_factor = operand_traits[operand].is_factor;
    const struct layout_rule rule = is_factor
                                        ? device->ops->layout(device, &product->problem, operand)
                                        : (struct layout_rule){0};
    const struct placed placed = weight_place(drafting->plan, &drafting->statement.sources[operand],
                                              is_factor ? &rule : NULL);
    product_set_operand(product, operand, &placed);
    if (product->later_count > 0)
        keep_first_of_batch(product, operand);
    if (placed.move)
        placed.move->banded = is_banded(product, operand, placed.move);
}

static void add_operations(struct plan *plan, struct product *product)
{
    const struct problem *problem = &product->problem;
    if (problem->sizes.data) {
        plan->size_limit = problem_length(problem, problem_ragged_axis(problem));
        plan->notes_bytes = sizeof(struct notes);
    }
    /* With an empty D there is nothing to compute, but bad sizes are still an error. */
    if (problem->sizes.data && (product->slice.by_groups || !problem->d.data))
        operations_add_read_of_sizes(plan, product);
    if (!problem->d.data)
        return;
    operations_add_product(plan, product);
    if (plan->whole) {
        plan->cost_ns = slices_cost_ns(product, plan->device, problem);
        plan->stack_bytes = stacking_bytes(plan);
    }
}

enum status product_draft(struct plan *plan, struct error *error)
{
    struct drafting drafting = {.plan = plan};
    struct product *product = &drafting.product;
    if (statement_read(&drafting.statement, plan, error))
        return error->status;
    product->problem = drafting.statement.problem;
    product->later_count = problem_batch_count(&product->problem) - 1;
    for (enum operand operand = 0; operand < OPERAND_COUNT && product->later_count > 0; operand++)
        keep_first_of_batch(product, operand);
    plan->counts = true;
    if (product->problem.d.data)
        product_choose_slice(product, plan->device);
    for_each_used(&drafting, add_slots);
    draft_end_slots(plan);
    for_each_used(&drafting, place);
    add_operations(plan, product);
    return STATUS_OK;
}
