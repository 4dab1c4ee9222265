/* One kind of a device's memory, cached in a pool. Asking the driver for memory is slow, so workers
 * grow and shrink the pool, and the steady state does neither. */
#ifndef DAEMON_CORE_HEAP_H
#define DAEMON_CORE_HEAP_H

#include "daemon/core/pool.h"
#include "daemon/core/tenant.h"

struct heap {
    struct core *core;
    struct device *device;
    enum memory kind;
    struct pool pool;
    struct block *kept; /* Taken for good, so that the first segment is never given back. */
    uint64_t passing_bytes;
    uint64_t allocations;
    uint64_t denied_bytes; /* What the driver last had no room for, or UNLIMITED. */

    bool busy; /* With `work`, which alone touches the rest. */
    struct work work;
    struct list surplus;
    uint64_t needed_bytes, grown_bytes;
    void *grown;
};

/* Memory from a heap, with the charge for it. Zeroed when it holds none. */
struct allotment {
    char *data;
    struct heap *heap;
    struct block *block;
    struct charge charge;
};

/* Blocks to make the first segment, with `kept_bytes` at heap->kept. */
enum status heap_init(struct heap *heap, struct core *core, struct device *device, enum memory kind,
                      uint64_t kept_bytes, struct error *error);
void heap_fini(struct heap *heap);

/* The most that the pool may hold. */
uint64_t heap_limit_bytes(const struct heap *heap);

enum verdict heap_allot(struct heap *heap, const struct charge *charge, struct allotment *allotment,
                        struct error *error);
void allotment_release(struct allotment *allotment);

/* Gives back segments that have long been unused. True while there may be more. */
bool heap_sweep(struct heap *heap);

#endif
