#include "daemon/core/task.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/core/admission.h"
#include "daemon/core/scheduler.h"
#include "daemon/core/validate.h"

static void grant(struct task *task)
{
    if (--task->blockers == 0)
        list_append(&task->job.session->core->unblocked, &task->in_unblocked);
}

/* Bad sizes leave D unwritten, so its scratch holds what others left there, and must stay put. */
static void check_sizes(struct task *task)
{
    const struct problem *problem = &task->problem;
    const struct ragged_fault *fault = problem->fault;
    if (!fault || task->job.error.status || task->progress.rows_done[LANE_COMPUTE] == 0 ||
        !fault->found)
        return;
    if (fault->size < 0)
        error_format(&task->job.error, STATUS_INVALID, "group %d has the negative size %" PRId64,
                     fault->group, fault->size);
    else
        error_format(&task->job.error, STATUS_INVALID,
                     "group %d, of size %" PRId64 ", takes the sizes past their limit of %" PRId64,
                     fault->group, fault->size,
                     problem->ragged == RAGGED_M ? problem->a.rows : problem->a.cols);
}

static void count_problem(const struct task *task)
{
    const struct problem *problem = &task->problem;
    struct tenant_stats *stats = &task->job.session->tenant->stats;
    stats->problems += problem->d.type != ELEMENT_NONE;
    if (problem->a.data)
        stats->flops +=
            2.0 * (double)problem->a.rows * (double)problem->a.cols * (double)problem->b.cols;
}

/* Lets go of all but an output, which has to wait for the client. */
static void finish(struct task *task)
{
    const bool failed = task->job.error.status != STATUS_OK;
    if (!failed)
        count_problem(task);
    admission_release_device(task);
    for (struct binding *binding = task->bindings; binding < task->bindings + task->binding_count;
         binding++) {
        struct tensor *tensor = binding_tensor(binding);
        if (tensor && binding->operand == OPERAND_D)
            tensor_note_write(tensor, &binding->matrix, failed);
        if (binding->access.task)
            tensor_leave(tensor, &binding->access, grant);
        binding_fini(binding);
    }
    list_remove(&task->in_unblocked);
    if (failed || task->job.output.size_bytes == 0)
        admission_release_streams(task);
    if (task->created)
        job_end_with_handle(&task->job, &task->created->object);
    else
        job_end(&task->job);
}

static void check_inputs(struct task *task)
{
    for (size_t i = 0; i < task->binding_count; i++) {
        const struct binding *binding = &task->bindings[i];
        const struct tensor *tensor = binding_tensor(binding);
        if (tensor && binding->operand != OPERAND_D && tensor_is_damaged(tensor))
            error_format(&task->job.error, STATUS_DEPENDENCY,
                         "%s is in a tensor whose last write failed",
                         task->has_problem ? operand_name(binding->operand) : "the range");
    }
}

/* A write that fails must still wait for its turn, or it would damage what comes before it. */
static bool awaits_turn(const struct task *task)
{
    if (task->blockers == 0)
        return false;
    return !task->job.error.status || task->bindings[task->binding_count - 1].access.writes;
}

void task_advance(struct task *task)
{
    if (!task->may_start || awaits_turn(task))
        return;
    if (!task->running && !task->job.error.status) {
        task->running = true;
        task->ready_ns = task->job.session->core->now_ns;
        check_inputs(task);
        steps_begin(task);
    }
    check_sizes(task);
    scheduler_update(task);
    if (task->steps_in_flight == 0 && (task->job.error.status || steps_are_taken(task)))
        finish(task);
}

void tasks_unblock(struct core *core)
{
    struct task *task;
    while ((task = list_first(&core->unblocked, struct task, in_unblocked))) {
        list_remove(&task->in_unblocked);
        task_advance(task);
    }
}

static void start(struct job *job)
{
    struct task *task = container_of(job, struct task, job);
    task->may_start = true;
    task_advance(task);
}

static enum verdict admit(struct job *job, struct error *error)
{
    return admission_try(container_of(job, struct task, job), error);
}

static void fini(struct job *job)
{
    struct task *task = container_of(job, struct task, job);
    admission_release_streams(task);
    if (task->created)
        object_drop(&task->created->object);
    free(task->b_offsets);
}

struct task *task_create(struct session *session, const struct request *request,
                         struct binding *bindings, size_t count)
{
    static const struct job_ops ops = {admit, start, start, fini};
    struct task *task = job_create(session, request, &ops, sizeof *task + count * sizeof *bindings);
    if (!task) {
        for (size_t i = 0; i < count; i++)
            binding_fini(&bindings[i]);
        return NULL;
    }
    task->priority = request->priority;
    task->whole = true;
    list_init(&task->in_unblocked);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        list_init(&task->in_lane[lane]);
    task->binding_count = count;
    memcpy(task->bindings, bindings, count * sizeof *bindings);
    return task;
}

void task_submit(struct task *task, const struct request *request, const struct error *error)
{
    for (size_t i = task->binding_count; i-- > 0;) {
        struct binding *binding = &task->bindings[i];
        struct tensor *tensor = binding_tensor(binding);
        if (tensor && !tensor_enter(tensor, &binding->access, task, binding->operand == OPERAND_D))
            task->blockers++;
    }
    if (error)
        job_fail(&task->job, error);
    else
        job_submit(&task->job, request);
}

void task_refuse(struct session *session, const struct request *request, const struct view *target,
                 const struct error *error)
{
    struct object *object = target->place.kind == PLACE_HANDLE
                                ? handles_find(&session->handles, target->place.handle)
                                : NULL;
    if (!object || object->kind != OBJECT_TENSOR) {
        job_refuse(session, request, error);
        return;
    }
    /* A view that makes no sense is taken as the whole tensor. */
    struct binding binding;
    struct error ignored;
    if (matrix_check(&target->matrix, "D", &ignored) ||
        binding_init(&binding, session, OPERAND_D, &target->matrix, &target->place, 0, &ignored))
        binding = (struct binding){
            .operand = OPERAND_D, .home = HOME_TENSOR, .object = object_hold(object)};
    struct task *task = task_create(session, request, &binding, 1);
    if (task)
        task_submit(task, request, error);
}
