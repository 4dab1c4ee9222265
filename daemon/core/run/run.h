/* A run is a job that uses a device: a plan, a buffer for each of its slots, the memory that is
 * reserved for it, and its progress.
 *
 * It starts once it has been admitted, its input is whole, and its tensors allow. A light run is
 * one step in the compute lane, with its copies in the same stage and its scratch in that launch's
 * arena. A heavy one has scratch of its own, and goes through all three lanes in steps, which
 * overlap. The route never changes a result.
 */
#ifndef DAEMON_CORE_RUN_RUN_H
#define DAEMON_CORE_RUN_RUN_H

#include "daemon/core/memory/replica.h"
#include "daemon/core/plan/progress.h"
#include "daemon/core/run/order.h"
#include "daemon/core/run/queue.h"
#include "daemon/core/session/binding.h"

/* What the runs of all devices share. */
struct runs {
    struct list unblocked; /* Those that their tensors now let go further. */
    struct run *claimant;  /* The one that waits for replicas with its own anchored, or NULL. */
};

/* What a run has for one bound slot. */
struct hold {
    struct binding binding;
    struct replica *replica;
    struct access access;
};

/* A run's place among its kin; see convoy.h and rally.h. */
struct seat {
    struct convoy *convoy; /* Or NULL. */
    struct list in_convoy, in_under_way;
    int64_t row;
    bool joined;
};

struct run {
    struct job job;
    struct flow *flow;
    struct runs *all;
    struct plan *plan;
    enum priority priority;
    bool creates; /* The result is a handle to its first slot, a new tensor. */

    struct allotment streams, scratch;
    bool anchored;                       /* Its replicas are. */
    uint32_t filling_count, ready_count; /* Of its first slots, while it is anchored. */
    bool gave_way;                       /* To the claimant. */
    bool admitted, may_start, running;
    uint64_t ready_ns; /* When it started; 0 after its first launch. */

    struct turn turn;
    struct seat seat;
    struct progress progress;
    struct list in_lane[LANE_COUNT];
    size_t steps_in_flight;
    struct hold holds[];
};

/* Takes over the plan. The caller fills the holds, and then submits or discards the run. NULL when
 * there is no memory. */
struct run *run_create(struct flow *flow, struct plan *plan);
void run_discard(struct run *run);

/* Makes it a job, in line on its tensors, and has it admitted; or fails it, given a `refusal`. */
void run_submit(struct run *run, const struct request *request, const struct error *refusal);

/* For a step from progress_peek: it is in a launch, as the lane's stage of that number; and it has
 * ended, after which the run moves on or ends. */
void run_take_step(struct run *run, enum lane lane, struct step *step, uint64_t stage);
void run_end_step(struct run *run, enum lane lane, const struct step *step);

/* Moves the unblocked runs on. */
void runs_unblock(struct runs *all);

#endif
