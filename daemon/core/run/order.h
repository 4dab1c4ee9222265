/* A session's runs on one tensor, where one writes it, take effect in the order sent.
 *
 * A run stands in two lines on each of its tensors. It leaves the first when its last use of them
 * is in a launch. Those behind it can then be queued in later stages of the compute lane, with no
 * trip to the host. A run that copies a tensor in another lane cannot be ordered in that way, so it
 * waits for its turn in the second line, and holds the first until it ends.
 *
 * A run leaves the second line when it ends, and ends only on its turn there. That is also when it
 * looks for damage, so a write that fails after its readers were queued still fails them.
 */
#ifndef DAEMON_CORE_RUN_ORDER_H
#define DAEMON_CORE_RUN_ORDER_H

#include "daemon/core/memory/tensor.h"

struct run;

/* A run's place on one tensor. */
struct access {
    struct run *run; /* NULL unless it is in line. */
    struct list in_line[LINE_COUNT];
    bool granted[LINE_COUNT];
    bool writes;
};

struct turn {
    size_t blockers[LINE_COUNT]; /* Tensors on which its turn has not come. */
    bool has_tensors, writes, checked;
    struct list in_unblocked;

    /* The first stages that its next step may be in: any, and one that follows all so far. */
    uint64_t stage, next_stage;
};

static inline uint64_t turn_first_stage(const struct turn *turn, bool follows)
{
    return follows ? turn->next_stage : turn->stage;
}

void order_enter(struct run *run);

/* Once its turn has come, fills `error` if a tensor that it reads is damaged. */
void order_check_inputs(struct run *run, struct error *error);

/* For an admitted run. False when it must wait. */
bool order_try_start(struct run *run);

/* One of its compute steps is in this stage. */
void order_note_stage(struct run *run, uint64_t stage, bool follows, bool is_last);

bool order_lets_end(const struct run *run);

/* Also records how its writes ended. */
void order_leave(struct run *run);

#endif
