/* The caller's memory: the blocks of gemmd_alloc and of loans, and how a matrix reaches the daemon.
 */
#ifndef CLIENT_LIB_MEMORY_BLOCK_H
#define CLIENT_LIB_MEMORY_BLOCK_H

#include "client/lib/memory/region.h"
#include "client/lib/memory/stream.h"

struct block {
    struct region region; /* Plain memory has the handle 0, and no memfd. */
    size_t asked_bytes;   /* The region is whole pages. */
    size_t users;         /* Bindings of requests that have not ended. */
    bool freeing;
};

/* Start it zeroed. */
struct blocks {
    struct block **by_address;
    size_t count, capacity;
};

void blocks_fini(struct blocks *blocks);

/* Takes over a mapped region, which it unmaps if it fails. */
enum status blocks_add(struct blocks *blocks, const struct region *region, size_t asked_bytes,
                       struct error *error);

/* Unmaps and frees it. The daemon is not told. */
void blocks_remove(struct blocks *blocks, struct block *block);

/* Frees one that has been detached, and leaves its memory mapped. */
void blocks_forget(struct blocks *blocks, struct block *block);

/* The block that holds the address, or NULL. */
struct block *blocks_find(const struct blocks *blocks, const void *data);

/* When a session ends: detaches its regions. With `isolate`, it isolates those in use. */
void blocks_detach(struct blocks *blocks, bool isolate);

/* Gives a binding the place of `matrix`, which is not empty: in its region, else in a stream. */
enum status blocks_place(const struct blocks *blocks, struct streams *streams,
                         struct binding *binding, const struct matrix *matrix, enum access access,
                         const char *name, struct error *error);

/* Only keeps gemmd_free waiting, for a binding that must be in the stream. */
enum status blocks_hold(const struct blocks *blocks, struct binding *binding,
                        const struct matrix *matrix, const char *name, struct error *error);

#endif
