/* Runs of kin plans that do their operations together, as one taller plan; see plan/kin.h.
 *
 * In the compute lane each member first joins, with a step that copies its rows into the convoy and
 * checks its own indices. Then any member may take the convoy's next step, and is charged for it.
 * Last, each leaves with a step that copies its rows out. Only those two steps touch a member's own
 * memory, and all hold the same weights, so one that fails or is cancelled can simply go.
 */
#ifndef DAEMON_CORE_RUN_CONVOY_H
#define DAEMON_CORE_RUN_CONVOY_H

#include "daemon/core/plan/cache.h"
#include "daemon/core/run/run.h"

enum {
    CONVOY_MOST_ROWS = 1024,
    CONVOY_MOST_MEMBERS = 64
};

struct convoy {
    struct list members;
    struct plan *plan;
    struct allotment memory, notes;
    struct progress progress;
    bool has_started; /* Its first step follows all the joins. */
    char *addresses[];
};

/* Of runs that match, and have taken no compute step. It never waits: false when the memory is not
 * there now. That is charged to the first one's tenant. */
bool convoy_form(struct plan_cache *plans, struct run *const *runs, size_t count);

/* For a run that ends, in a convoy or not. The last member ends the convoy. */
void convoy_quit(struct run *run);

/* One that must join before the convoy can go on, or NULL. */
struct run *convoy_find_absent(const struct convoy *convoy);

/* As those of progress.h, for a member's compute lane. */
bool convoy_is_ready(const struct run *run);
void convoy_peek(const struct run *run, struct step *step);
void convoy_take(struct run *run, struct step *step);

/* Makes the other members' steps follow the one that this has just put in a stage. */
void convoy_share_turn(const struct run *run);

/* Adds what a STEP_JOIN or a STEP_LEAVE does. */
void convoy_add_to_stage(const struct run *run, const struct step *step, struct stage *stage);

#endif
