#include "daemon/core/product.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/core/stack.h"
#include "daemon/core/staging.h"
#include "daemon/core/unit.h"
#include "daemon/core/validate.h"
#include "proto/overlap.h"

struct bindings {
    struct binding *items;
    size_t count;
};

static enum status add_binding(struct bindings *bindings, struct session *session,
                               const struct request *request, enum operand operand,
                               const struct matrix *matrix, const struct place *place,
                               struct error *error)
{
    if (binding_init(&bindings->items[bindings->count], session, operand, matrix, place,
                     request->input_bytes, error))
        return error->status;
    bindings->count++;
    return STATUS_OK;
}

static enum status bind_all(struct bindings *bindings, struct session *session,
                            const struct request *request, const struct problem *problem,
                            struct error *error)
{
    static const enum operand order[] = {OPERAND_B,       OPERAND_C,       OPERAND_BIAS,
                                         OPERAND_SCALE_A, OPERAND_SCALE_B, OPERAND_SIZES,
                                         OPERAND_A,       OPERAND_D};
    const struct problem_request *asked = &request->problem;
    for (size_t i = 0; i < asked->b_count && problem->b.data; i++)
        if (add_binding(bindings, session, request, OPERAND_B, &asked->b_list[i].matrix,
                        &asked->b_list[i].place, error))
            return failure(error, error->status, "b_list[%zu]: %s", i, error->message);
    for (size_t i = asked->b_count ? 1 : 0; i < OPERAND_COUNT; i++)
        if (problem->operands[order[i]].data &&
            add_binding(bindings, session, request, order[i], &problem->operands[order[i]],
                        &asked->views[order[i]].place, error))
            return error->status;
    return STATUS_OK;
}

static enum status check_overlap(const struct bindings *bindings, struct error *error)
{
    const struct binding *d = &bindings->items[bindings->count - 1];
    struct overlap_search search = {0};
    if (overlap_within(&search, &d->matrix))
        return failure(error, STATUS_INVALID, "D overlaps itself%s", overlap_doubt(&search));
    for (const struct binding *input = bindings->items; input < d && d->object; input++) {
        const bool is_d = input->operand == OPERAND_C && matrix_equals(&input->matrix, &d->matrix);
        if (input->object == d->object && !is_d &&
            overlap_between(&search, &input->matrix, &d->matrix))
            return failure(error, STATUS_INVALID, "D overlaps %s%s", operand_name(input->operand),
                           overlap_doubt(&search));
    }
    return STATUS_OK;
}

/* With an empty D there is nothing to compute, but bad sizes are still an error. They are checked
 * by a product of one element for each group, which is thrown away. */
static void check_sizes_only(struct problem *problem, struct bindings *bindings)
{
    const int64_t limit = problem->ragged == RAGGED_M ? problem->a.rows : problem->a.cols;
    const enum element type = problem->a.type;
    *problem = (struct problem){
        .a = {.type = type, .groups = 1, .rows = 1, .cols = limit},
        .b = {.type = type, .groups = 1, .rows = limit, .cols = 1},
        .d = {UNPLACED, element_default_output(type), problem->sizes.cols, 1, 1, 1, 1, 1},
        .sizes = problem->sizes,
        .alpha = 1,
        .ragged = RAGGED_K};
    bindings->items[bindings->count++] =
        (struct binding){.operand = OPERAND_D, .matrix = problem->d};
}

static enum status plan(struct task *task, struct error *error)
{
    const struct device *device = task->job.session->unit->device;
    struct problem *problem = &task->problem;
    const struct binding *d = &task->bindings[task->binding_count - 1];
    const struct slice_shape all = {problem->d.rows, problem->d.cols, problem->a.cols};
    const struct slice_shape slice = device->ops->slice(device, problem);
    task->slice = (struct slice_shape){MIN(slice.rows, all.rows), MIN(slice.cols, all.cols),
                                       problem->a.data ? MIN(slice.depth, all.depth) : all.depth};
    task->whole = task->slice.rows == all.rows && task->slice.cols == all.cols &&
                  task->slice.depth == all.depth;
    task->job.output.size_bytes = d->home == HOME_STREAM ? matrix_bytes(&d->matrix) : 0;
    if (staging_plan(task, error))
        return error->status;
    problem->summation = device->ops->summation(device, problem);
    if (task->whole) {
        task->cost_ns = device->ops->cost_ns(device, problem);
        task->stack_bytes = stack_bytes_for(task);
    }
    return STATUS_OK;
}

static enum status submit(struct session *session, const struct request *request,
                          struct problem *problem, struct bindings *bindings, struct error *error)
{
    if (bind_all(bindings, session, request, problem, error) ||
        (problem->d.data && check_overlap(bindings, error))) {
        for (size_t i = 0; i < bindings->count; i++)
            binding_fini(&bindings->items[i]);
        return error->status;
    }
    if (!problem->d.data && problem->sizes.data)
        check_sizes_only(problem, bindings);
    struct task *task = task_create(session, request, bindings->items, bindings->count);
    if (!task)
        return STATUS_OK;
    task->problem = *problem;
    task->has_problem = problem->d.data != NULL;
    task_submit(task, request, task->has_problem && plan(task, error) ? error : NULL);
    return STATUS_OK;
}

enum status product_submit(struct session *session, const struct request *request,
                           struct error *error)
{
    struct problem problem;
    if (validate_problem(&request->problem, &problem, error))
        return error->status;
    struct binding few[OPERAND_COUNT];
    const size_t listed = request->problem.b_count;
    struct bindings bindings = {listed ? malloc((listed + OPERAND_COUNT) * sizeof *few) : few, 0};
    if (!bindings.items)
        return failure(error, STATUS_NO_MEMORY, "the daemon has no memory for b_list");
    const enum status status = submit(session, request, &problem, &bindings, error);
    if (listed)
        free(bindings.items);
    return status;
}
