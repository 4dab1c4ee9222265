/* A step: as much of a plan as one lane does in one go. */
#ifndef DAEMON_CORE_PLAN_STEP_H
#define DAEMON_CORE_PLAN_STEP_H

#include "daemon/core/plan/placement.h"

/* A place in one of a lane's moves or operations. */
struct cursor {
    uint32_t index;
    int64_t group, row, col, depth;
};

struct step {
    enum {
        STEP_WHOLE, /* A whole plan's product; for a light run, with its moves. */
        STEP_COPY,
        STEP_SLICE,
        STEP_PASS,
        STEP_JOIN, /* These two and `is_shared` are for run/convoy.h. */
        STEP_LEAVE
    } kind;
    bool is_last; /* Of its move, operation or part. */
    bool follows; /* It needs the run's step before it to have ended. */
    bool is_shared;
    struct cursor next;
    int64_t rows_needed; /* Of the lane before its own... */
    int64_t rows_done;   /* ...and for the lane after. */
    uint64_t cost_ns;
    union {
        struct copy copy;
        struct problem slice;
        struct pass pass;
    };
};

#endif
