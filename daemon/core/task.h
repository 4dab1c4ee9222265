/* A task is a job that uses a device: a product, or a copy to or from a tensor.
 *
 * It runs once it has been admitted, its input is whole, and its turn on its tensors has come.
 * A light task is one step in the compute lane, with its copies in the same batch and its scratch
 * in that batch's arena. A heavy one has scratch of its own, and goes through all three lanes in
 * steps, which overlap (see steps.h). The route never changes a result.
 */
#ifndef DAEMON_CORE_TASK_H
#define DAEMON_CORE_TASK_H

#include "daemon/core/binding.h"
#include "daemon/core/steps.h"

struct task {
    struct job job;
    enum priority priority;

    bool has_problem;
    struct problem problem;
    struct slice_shape slice; /* No larger than the problem. */
    uint64_t cost_ns;         /* Of its one compute step, when `whole`. */
    bool whole;               /* It is one slice. */
    bool light;
    uint64_t stack_bytes;   /* What it needs of an arena to be stacked; 0 when it cannot be. */
    uint64_t scratch_bytes; /* For its staged bindings and its carry. */
    uint64_t staged_bytes;  /* What its copies move. */
    uint64_t carry_offset;
    int64_t *b_offsets;
    struct tensor *created; /* The tensor whose handle is the result. */

    struct allotment streams, scratch;
    bool anchored; /* Its replicas are. */
    bool gave_way; /* To core->claimant. */
    bool admitted, may_start, running;
    size_t blockers; /* Tensors on which its turn has not come. */
    struct list in_unblocked;
    uint64_t ready_ns; /* When it began to run; 0 after its first launch. */

    struct progress progress;
    struct list in_lane[LANE_COUNT];
    size_t steps_in_flight;

    /* In the order of upload: A is the last of the inputs, and D comes after it. */
    size_t binding_count;
    struct binding bindings[];
};

/* Takes over the bindings. NULL when the session has ended for want of memory. */
struct task *task_create(struct session *session, const struct request *request,
                         struct binding *bindings, size_t count);

/* Lines it up on its tensors and queues it for admission; or fails it, given an `error`. */
void task_submit(struct task *task, const struct request *request, const struct error *error);

/* Refuses a request that would have written `target`, which counts as a failed write. */
void task_refuse(struct session *session, const struct request *request, const struct view *target,
                 const struct error *error);

/* Call it when one of its steps has ended. It moves on, or ends. */
void task_advance(struct task *task);

/* Advances the tasks whose turn has come. */
void tasks_unblock(struct core *core);

#endif
