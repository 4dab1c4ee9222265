/* Where bytes of a set lie: in host memory, or in a file that the core's host reads for it. Workers
 * call all of this, several at once. */
#ifndef DAEMON_CORE_CONTENT_SOURCE_H
#define DAEMON_CORE_CONTENT_SOURCE_H

#include "proto/problem/checkpoint.h"

struct source;

/* Messages go to clients, so they have no path. */
struct source_ops {
    enum status (*read)(struct source *source, uint64_t offset_bytes, void *to, uint64_t size_bytes,
                        struct error *error);

    /* Tells the operator that it did not give the bytes that it once had. Only for a file. */
    void (*blame)(struct source *source, const struct error *cause);

    void (*destroy)(struct source *source);
};

struct source {
    const struct source_ops *ops;
    char *data;          /* NULL for a file. */
    struct source *next; /* Of one owner's. */
};

/* Takes over the data of a mapped checkpoint. NULL, with that not done, when there is no memory. */
struct source *source_of_memory(struct checkpoint *checkpoint);

/* Destroys the first and all that follow it. */
void sources_destroy(struct source **first);

#endif
