/* The caller's memory: the blocks that gemmd_alloc gave, and how any matrix reaches the daemon. */
#ifndef CLIENT_LIB_MEMORY_H
#define CLIENT_LIB_MEMORY_H

#include "client/lib/region.h"

struct block {
    struct region region; /* Plain memory has the handle 0, and no memfd. */
    size_t asked_bytes;   /* The region is whole pages. */
    size_t users;         /* Operands of requests that have not ended. */
    bool freeing;
};

/* Start it zeroed. */
struct blocks {
    struct block **by_address;
    size_t count, capacity;
};

void blocks_fini(struct blocks *blocks);

/* When a session ends: makes its regions private memory, with the same addresses and contents. With
 * `isolate`, those in use are also proof against what the daemon may still write. */
void blocks_detach(struct blocks *blocks, bool isolate);

enum access {
    ACCESS_READ,
    ACCESS_WRITE
};

/* Gives an operand the place of `matrix`, which is not empty: in its region, else in a stream. */
enum status memory_place(struct request *request, struct operand *operand,
                         const struct matrix *matrix, enum access access, const char *name,
                         struct error *error);

/* Only keeps gemmd_free waiting, for an operand that must be in the stream. */
enum status memory_hold(struct request *request, struct operand *operand,
                        const struct matrix *matrix, const char *name, struct error *error);

#endif
