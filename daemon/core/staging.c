#include "daemon/core/staging.h"

#include <stdlib.h>

#include "daemon/core/unit.h"

/* For the operands that a device reads with any strides. */
static const struct layout_rule any_order = {true, true, 1};

static bool has_rule(enum operand operand)
{
    return operand == OPERAND_A || operand == OPERAND_B;
}

static struct layout_rule rule_for(const struct task *task, enum operand operand)
{
    const struct device *device = task->job.session->unit->device;
    return has_rule(operand) ? device->ops->layout(device, &task->problem, operand) : any_order;
}

static uint64_t reserve(struct task *task, const struct matrix *layout)
{
    const uint64_t offset = task->scratch_bytes;
    task->scratch_bytes += layout_bytes(layout);
    return offset;
}

/* One value that stands for many is copied once, where the device allows a stride of 0. */
static struct matrix without_repeats(const struct binding *binding)
{
    struct matrix matrix = binding->matrix;
    if (matrix.group_stride == 0)
        matrix.groups = 1;
    if (!has_rule(binding->operand) && matrix.row_stride == 0)
        matrix.rows = 1;
    if (!has_rule(binding->operand) && matrix.col_stride == 0)
        matrix.cols = 1;
    return matrix;
}

static void stage(struct task *task, struct binding *binding, const struct matrix *copy,
                  uint64_t scratch_offset)
{
    binding->staged = true;
    binding->copy = *copy;
    binding->scratch_offset = scratch_offset;
    task->staged_bytes += matrix_bytes(copy);
}

/* Whether the device can use it where it lies; then `placed` has the strides that it will see. */
static bool is_usable(const struct binding *binding, const struct layout_rule *rule,
                      struct matrix *placed)
{
    *placed = binding->replica ? replica_view(binding->replica, &binding->matrix) : binding->matrix;
    return (binding->home == HOME_TENSOR || binding->home == HOME_SET) &&
           (!has_rule(binding->operand) || layout_adopt(rule, placed));
}

static void plan_one(struct task *task, struct binding *binding, const struct layout_rule *rule)
{
    struct matrix *operand = &task->problem.operands[binding->operand], placed;
    if (!is_usable(binding, rule, &placed)) {
        const struct matrix distinct = without_repeats(binding);
        placed = layout_repack(rule, &distinct);
        stage(task, binding, &placed, reserve(task, &placed));
    }
    operand->group_stride = placed.groups == operand->groups ? placed.group_stride : 0;
    operand->row_stride = placed.rows == operand->rows ? placed.row_stride : 0;
    operand->col_stride = placed.cols == operand->cols ? placed.col_stride : 0;
}

/* The weights are used in place if all can be, with one layout. Otherwise they become a stack. */
static bool plan_list(struct task *task, size_t count, const struct layout_rule *rule)
{
    struct matrix *b = &task->problem.b, first, each;
    bool in_place = is_usable(&task->bindings[0], rule, &first);
    for (size_t i = 1; i < count && in_place; i++)
        in_place = is_usable(&task->bindings[i], rule, &each) &&
                   each.row_stride == first.row_stride && each.col_stride == first.col_stride;
    if (in_place) {
        b->row_stride = first.row_stride;
        b->col_stride = first.col_stride;
        task->problem.b_offsets = task->b_offsets = calloc(count, sizeof *task->b_offsets);
        return task->b_offsets != NULL;
    }
    struct matrix stack = layout_repack(rule, b);
    const uint64_t offset = reserve(task, &stack);
    each = matrix_group(&stack, 0);
    for (size_t i = 0; i < count; i++)
        stage(task, &task->bindings[i], &each,
              offset + i * (uint64_t)stack.group_stride * element_size(stack.type));
    stack.data = b->data;
    *b = stack;
    return true;
}

struct matrix staging_carry(const struct task *task)
{
    const struct matrix sums = {.type = element_sum_type(task->problem.a.type),
                                .groups = 1,
                                .rows = task->slice.rows,
                                .cols = task->slice.cols,
                                .row_stride = task->slice.cols,
                                .col_stride = 1};
    return layout_repack(&any_order, &sums);
}

static size_t count_weights(const struct task *task)
{
    size_t count = 0;
    while (task->bindings[count].operand == OPERAND_B)
        count++;
    return count;
}

enum status staging_plan(struct task *task, struct error *error)
{
    const size_t weights = count_weights(task);
    for (size_t i = 0; i < task->binding_count; i++) {
        struct binding *binding = &task->bindings[i];
        const struct layout_rule rule = rule_for(task, binding->operand);
        struct set *set = binding_set(binding);
        if (set && !(binding->replica =
                         replica_use(task->job.session->unit, set, binding->place.member,
                                     &binding->matrix, has_rule(binding->operand) ? &rule : NULL)))
            return failure(error, STATUS_NO_MEMORY, "the daemon has no memory for a replica");
        if (weights <= 1 || i >= weights)
            plan_one(task, binding, &rule);
        else if (i == weights - 1 && !plan_list(task, weights, &rule))
            return failure(error, STATUS_NO_MEMORY, "the daemon has no memory for b_list");
    }
    if (task->slice.depth < task->problem.a.cols) {
        const struct matrix carry = staging_carry(task);
        task->carry_offset = reserve(task, &carry);
    }
    return STATUS_OK;
}

static void place_list(struct task *task)
{
    struct matrix *b = &task->problem.b;
    b->data = task->bindings[0].matrix.data;
    for (int64_t i = 0; i < b->groups; i++)
        task->b_offsets[i] = ((intptr_t)task->bindings[i].matrix.data - (intptr_t)b->data) /
                             (int64_t)element_size(b->type);
}

void staging_place_resident(struct task *task)
{
    for (size_t i = 0; i < task->binding_count; i++)
        if (!task->bindings[i].staged)
            task->problem.operands[task->bindings[i].operand].data = task->bindings[i].matrix.data;
    if (task->b_offsets)
        place_list(task);
}

void staging_place_copies(struct task *task, char *scratch)
{
    /* Backwards, so that a list of weights leaves the address of its first. */
    for (size_t i = task->binding_count; i-- > 0;) {
        struct binding *binding = &task->bindings[i];
        if (!binding->staged)
            continue;
        binding->copy.data = scratch + binding->scratch_offset;
        task->problem.operands[binding->operand].data = binding->copy.data;
    }
}
