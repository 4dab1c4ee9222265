/* Carves blocks out of large segments, best fit first. It only does the bookkeeping, and never
 * touches the memory, which may be a device's. */
#ifndef DAEMON_CORE_POOL_H
#define DAEMON_CORE_POOL_H

#include <stdint.h>

#include "proto/list.h"

enum {
    POOL_ALIGN_BYTES = 256
};

struct segment {
    struct list link;
    struct list blocks; /* By address. */
    char *data;
    uint64_t size_bytes;
    uint64_t used_bytes;
    unsigned age; /* Calls of pool_age since it was last used. */
};

struct block {
    struct list in_segment;
    struct list in_free; /* Linked while the block is free. */
    struct segment *segment;
    char *data;
    uint64_t size_bytes;
};

struct pool {
    struct list segments, free;
    uint64_t size_bytes, used_bytes;
};

void pool_init(struct pool *pool);

/* False when there is no memory for the bookkeeping. */
bool pool_add(struct pool *pool, void *data, uint64_t size_bytes);

/* NULL when no free block is large enough. */
struct block *pool_take(struct pool *pool, uint64_t size_bytes);
void pool_give(struct pool *pool, struct block *block);

/* Makes each unused segment older, and says whether there is one. */
bool pool_age(struct pool *pool);

/* Moves the unused segments of at least `age` to `removed`. The caller frees each, and its data. */
void pool_remove_unused(struct pool *pool, unsigned age, struct list *removed);

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

#endif
