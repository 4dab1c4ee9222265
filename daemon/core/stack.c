#include "daemon/core/stack.h"

#include "daemon/core/unit.h"

static bool goes_by_rows(enum operand operand)
{
    return operand == OPERAND_A || operand == OPERAND_C || operand == OPERAND_SCALE_A ||
           operand == OPERAND_D;
}

static struct matrix stacked_layout(const struct task *task, enum operand operand, int64_t rows)
{
    const struct device *device = task->job.session->unit->device;
    struct layout_rule rule = {.row_major = true, .align_bytes = 1};
    if (operand == OPERAND_A)
        rule.align_bytes = device->ops->layout(device, &task->problem, operand).align_bytes;
    struct matrix tall = task->problem.operands[operand];
    tall.rows = rows;
    return layout_repack(&rule, &tall);
}

uint64_t stack_bytes_for(const struct task *task)
{
    const struct device *device = task->job.session->unit->device;
    const struct problem *problem = &task->problem;
    if (!device->stacks || problem->ragged || !problem->a.data ||
        problem->d.rows > STACK_MAX_ROWS / 2 ||
        !device->ops->layout(device, problem, OPERAND_A).row_major)
        return 0;
    uint64_t size_bytes = 0;
    for (size_t i = 0; i < task->binding_count; i++) {
        const struct binding *binding = &task->bindings[i];
        if (goes_by_rows(binding->operand)) {
            const struct matrix rows = stacked_layout(task, binding->operand, problem->d.rows);
            size_bytes += layout_bytes(&rows);
        } else if (binding->staged) {
            return 0;
        }
    }
    return size_bytes <= LIGHT_BYTES ? size_bytes : 0;
}

static bool is_shared(const struct matrix *a, const struct matrix *b)
{
    return (!a->data && !b->data) || matrix_equals(a, b);
}

bool stack_matches(const struct task *a, const struct task *b)
{
    const struct problem *p = &a->problem, *q = &b->problem;
    return matrix_equals(&p->b, &q->b) && p->summation == q->summation && p->a.type == q->a.type &&
           p->d.type == q->d.type && p->alpha == q->alpha && p->beta == q->beta &&
           p->activation == q->activation && p->tf32 == q->tf32 &&
           !p->scale_a.data == !q->scale_a.data && is_shared(&p->bias, &q->bias) &&
           is_shared(&p->scale_b, &q->scale_b);
}

void stack_lay_out(const struct task *first, int64_t rows, char **arena, struct problem *stack)
{
    *stack = first->problem;
    for (size_t i = 0; i < first->binding_count; i++) {
        const enum operand operand = first->bindings[i].operand;
        if (!goes_by_rows(operand))
            continue;
        stack->operands[operand] = stacked_layout(first, operand, rows);
        stack->operands[operand].data = *arena;
        *arena += layout_bytes(&stack->operands[operand]);
    }
}

void stack_add_copies(const struct task *task, const struct problem *stack, int64_t row,
                      struct batch *batch)
{
    for (size_t i = 0; i < task->binding_count; i++) {
        const struct binding *binding = &task->bindings[i];
        if (!goes_by_rows(binding->operand))
            continue;
        /* A heavy task's other lanes move its operands between the host and its own scratch. */
        const struct matrix *own =
            task->light ? &binding->matrix : &task->problem.operands[binding->operand];
        const struct matrix rows =
            matrix_window(&stack->operands[binding->operand], row, 0, own->rows, own->cols);
        if (binding->operand == OPERAND_D)
            batch->copies_out[batch->copy_out_count++] = (struct copy){*own, rows};
        else
            batch->copies_in[batch->copy_in_count++] = (struct copy){rows, *own};
    }
}
