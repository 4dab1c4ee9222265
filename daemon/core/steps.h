/* How a task is cut into steps, and what each step waits for.
 *
 *   upload     B, C, ...  │ A band 0 │ A band 1 │ A band 2 │
 *   compute                          │ slices 0 │ slices 1 │ slices 2 │
 *   download                                    │ D band 0 │ D band 1 │ D band 2 │
 *
 * A lane runs its steps in order, so one number says how far it has got: the rows that are done.
 * Slices follow from the problem's shape alone, so that they cannot change its bits.
 */
#ifndef DAEMON_CORE_STEPS_H
#define DAEMON_CORE_STEPS_H

#include "daemon/device/device.h"

struct task;

/* Where a lane's next step starts: in binding `index`, or in the problem. */
struct cursor {
    size_t index;
    int64_t group, row, col, depth;
    bool done;
};

struct progress {
    struct cursor next[LANE_COUNT];
    int64_t rows_done[LANE_COUNT]; /* By the steps that have ended; INT64_MAX after the last. */
};

struct step {
    struct cursor next;
    int64_t rows_needed, rows_done;
    uint64_t cost_ns;
    struct copy copy; /* In the upload and download lanes. */
};

void steps_begin(struct task *task);
bool steps_are_taken(const struct task *task);

/* Whether the task has a step in the lane that could start now. */
bool steps_are_ready(const struct task *task, enum lane lane);

/* Describes that step. To take it, move the lane's cursor to step->next. A slice is written to
 * `slice`, which is left alone for a whole task. */
void steps_peek(const struct task *task, enum lane lane, struct step *step, struct problem *slice);

/* Whether its slices carry sums from one to the next, so that no two may share a batch. */
bool steps_are_chained(const struct task *task);

#endif
