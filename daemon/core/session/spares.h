/* The blocks of jobs that have gone, kept for the next, so that a steady load allocates nothing. */
#ifndef DAEMON_CORE_SESSION_SPARES_H
#define DAEMON_CORE_SESSION_SPARES_H

#include <stddef.h>

enum {
    SPARE_BYTES = 2048, /* Room for a usual run. */
    MOST_SPARES = 1024
};

/* Start it zeroed. */
struct spares {
    size_t count;
    void *blocks[MOST_SPARES];
};

void spares_fini(struct spares *spares);

/* A block with any contents, or NULL. It is returned with the same size. */
void *spares_take(struct spares *spares, size_t size_bytes);
void spares_return(struct spares *spares, void *block, size_t size_bytes);

#endif
