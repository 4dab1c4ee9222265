/* How far a run has got with its plan, and which step each lane can take next.
 *
 *   upload     B, C, ...  │ A band 0 │ A band 1 │ A band 2 │
 *   compute                          │ slices 0 │ slices 1 │ slices 2 │
 *   download                                    │ D band 0 │ D band 1 │ D band 2 │
 *
 * A lane runs its steps in order, so one number says how far it has got: the rows that are done. A
 * light run has one step only, which holds its moves too.
 */
#ifndef DAEMON_CORE_PLAN_PROGRESS_H
#define DAEMON_CORE_PLAN_PROGRESS_H

#include "daemon/core/plan/parts.h"
#include "daemon/core/plan/step.h"

struct progress {
    struct placement placement;
    bool light;
    bool awaits_sizes;
    uint32_t counts[LANE_COUNT]; /* Of each lane's moves or operations. */
    struct cursor next[LANE_COUNT];
    int64_t rows_done[LANE_COUNT]; /* By the steps that have ended; INT64_MAX after the last. */
    struct part part;
};

/* The struct starts zeroed, but for its placement and `light`. */
void progress_begin(struct progress *progress);

static inline bool progress_has_steps(const struct progress *progress, enum lane lane)
{
    return progress->next[lane].index < progress->counts[lane];
}

/* Whether the lane has a step that could start now. */
bool progress_is_ready(const struct progress *progress, enum lane lane);

/* Describes that step, and takes it. */
void progress_peek(const struct progress *progress, enum lane lane, struct step *step);
void progress_take(struct progress *progress, enum lane lane, struct step *step);

/* A step has ended. It fails when that shows a group's size or an index to be bad. */
enum status progress_end(struct progress *progress, enum lane lane, const struct step *step,
                         struct error *error);

#endif
