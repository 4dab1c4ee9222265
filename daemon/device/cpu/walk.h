/* Cuts a stage into chores for the cpu device's threads. */
#ifndef DAEMON_DEVICE_CPU_WALK_H
#define DAEMON_DEVICE_CPU_WALK_H

#include "daemon/device/device.h"

/* OpenBLAS's bits change with the shape of a call, so D is always cut at multiples of BLOCK_SIDE
 * and k at multiples of BLOCK_DEPTH, counted from the start of the problem or group. */
enum {
    BLOCK_SIDE = 256,
    BLOCK_DEPTH = 256
};

enum phase {
    PHASE_COPIES_IN,
    PHASE_PROBLEMS,
    PHASE_PASSES,
    PHASE_COPIES_OUT,
    PHASE_COUNT
};

/* A part of a copy or a pass, or a block of a problem as a dense problem of its own. The block's
 * bias has D's shape, and so have scales that are in its epilogue. */
struct chore {
    enum {
        CHORE_BLOCK,
        CHORE_COPY,
        CHORE_PASS
    } kind;
    union {
        struct problem block;
        struct copy copy;
        struct pass pass;
    };
};

/* A place in one phase of a stage. Start it with the first two members, and the rest zero. */
struct walk {
    const struct stage *stage;
    enum phase phase;
    size_t entry;
    int64_t group, position; /* The next group, and where it starts in the ragged dimension. */
    struct chore whole;      /* The current group... */
    int64_t row, col;        /* ...and the corner of its next chore. */
    bool open;               /* Whether that group has chores left. */
};

/* False at the end of the phase. It reads group sizes, once each, and reports bad ones, so the
 * phase before must have ended. */
bool walk_next(struct walk *walk, struct chore *chore);

#endif
