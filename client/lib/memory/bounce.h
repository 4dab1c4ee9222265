/* Bounce regions: the library's own, which stand in for the streams of large requests to a local
 * daemon. That takes one copy, where the ring takes three and a wake-up for each turn. */
#ifndef CLIENT_LIB_MEMORY_BOUNCE_H
#define CLIENT_LIB_MEMORY_BOUNCE_H

#include "client/lib/memory/region.h"
#include "proto/base/list.h"

struct bounce {
    struct list node; /* In the idle ones, or in none. */
    struct bounces *bounces;
    struct region region; /* With no memfd. */
};

struct bounces {
    struct list idle;
    size_t busy_count;
    uint64_t busy_bytes;
    uint64_t used_ns; /* When one last became idle. */
};

void bounces_init(struct bounces *bounces);

/* Once none is busy. The daemon is not told. */
void bounces_fini(struct bounces *bounces);

/* Takes over a mapped region, which it unmaps if it fails. */
enum status bounces_add(struct bounces *bounces, const struct region *region, struct error *error);

/* Unmaps an idle one, and gives its handle; or 0 if there is none. */
uint64_t bounces_remove_idle(struct bounces *bounces);

/* The smallest idle one that is large enough, now busy; or NULL. */
struct bounce *bounces_take(struct bounces *bounces, uint64_t size_bytes);
void bounce_return(struct bounce *bounce);

#endif
