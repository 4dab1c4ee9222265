/* Cuts a batch into jobs for the cpu device's threads. */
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
    PHASE_COPIES_OUT,
    PHASE_COUNT
};

/* A part of a copy, or a block of a problem as a dense problem of its own. The block's bias and
 * scales have D's shape. */
struct job {
    bool is_copy;
    union {
        struct copy copy;
        struct problem block;
    };
};

/* A place in one phase of a batch. Start it with the first two members, and the rest zero. */
struct walk {
    const struct batch *batch;
    enum phase phase;
    size_t entry;
    int64_t group, position; /* The next group, and where it starts in the ragged dimension. */
    struct job whole;        /* The current group... */
    int64_t row, col;        /* ...and the corner of its next job. */
    bool open;               /* Whether that group has jobs left. */
};

/* False at the end of the phase. It reads group sizes, once each, and reports bad ones, so the
 * phase before must have ended. */
bool walk_next(struct walk *walk, struct job *job);

#endif
