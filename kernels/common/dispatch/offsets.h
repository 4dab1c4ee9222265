/* Copies the offsets of a problem's listed weights and planes to a table. They are counted from the
 * lowest of each list, because TMA's coordinates are not negative. */
#ifndef KERNELS_COMMON_DISPATCH_OFFSETS_H
#define KERNELS_COMMON_DISPATCH_OFFSETS_H

#include "kernels/common/annex.h"

enum {
    OFFSETS_MOST_LISTS = 2 * PLANE_COUNT /* Of one problem. */
};

/* The next free place in a table. */
struct offsets_room {
    int64_t *host;
    const int64_t *device;
};

size_t offsets_count(const struct problem *problem);

/* Points the task and its annex to the copies. */
void offsets_write(struct offsets_room *room, const struct problem *problem, struct task *task,
                   struct annex *annex);

#endif
