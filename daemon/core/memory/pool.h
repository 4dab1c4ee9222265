/* Carves blocks out of large chunks, in a time that does not grow with the number of either. It
 * only does the bookkeeping, and never touches the memory, which may be a device's. */
#ifndef DAEMON_CORE_MEMORY_POOL_H
#define DAEMON_CORE_MEMORY_POOL_H

#include <stdint.h>

#include "proto/base/list.h"

enum {
    POOL_ALIGN_BYTES = 256,
    POOL_BINS = 384
};

/* One allocation of the device's. Pages that were trimmed from it leave gaps between its blocks. */
struct chunk {
    struct list link;
    struct list blocks; /* By address. */
    char *data;
    uint64_t size_bytes;
    uint64_t used_bytes;
    unsigned age; /* Calls of pool_age since it was last used. */
};

struct block {
    struct list in_chunk;
    struct list in_bin; /* Linked while the block is free. */
    struct chunk *chunk;
    char *data;
    uint64_t size_bytes;
};

struct pool {
    struct list chunks;
    uint64_t size_bytes, used_bytes;

    /* Free blocks by size, with eight bins to each doubling, and a bit for each that has any. */
    struct list bins[POOL_BINS];
    uint64_t filled[POOL_BINS / 64];

    struct block *spare; /* One that the next split can use. */
};

void pool_init(struct pool *pool);
void pool_fini(struct pool *pool);

/* False when there is no memory for the bookkeeping. */
bool pool_add(struct pool *pool, void *data, uint64_t size_bytes);

/* NULL when no free block is large enough. */
struct block *pool_take(struct pool *pool, uint64_t size_bytes);
void pool_give(struct pool *pool, struct block *block);

/* Makes each unused chunk older, and says whether there is one. */
bool pool_age(struct pool *pool);

/* Moves the unused chunks of at least `age` to `removed`. The caller frees each, and its blocks. */
void pool_remove_unused(struct pool *pool, unsigned age, struct list *removed);

/* Cuts about `wanted_bytes` of whole pages out of the free blocks, where there are so many, and
 * links them to `removed` by `in_chunk`. The caller frees each. Chunks must be whole pages. */
void pool_remove_pages(struct pool *pool, uint64_t page_bytes, uint64_t wanted_bytes,
                       struct list *removed);

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

#endif
