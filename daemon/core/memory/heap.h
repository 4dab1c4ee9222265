/* One kind of a device's memory, cached in a pool. Asking the driver for memory is slow, so workers
 * grow and shrink the pool, and the steady state does neither.
 *
 * When a block is too large for every gap and the pool may not grow, the free pages between the
 * blocks go back to the driver, and return as one new chunk. So the pattern of frees wastes only
 * pages that are partly in use.
 */
#ifndef DAEMON_CORE_MEMORY_HEAP_H
#define DAEMON_CORE_MEMORY_HEAP_H

#include "daemon/core/memory/pool.h"
#include "daemon/core/memory/tenant.h"

struct heap {
    struct ledger *ledger;
    struct list in_host; /* Linked if it takes the host's memory. */
    struct device *device;
    enum memory kind;
    struct pool pool;
    struct block *kept; /* Taken for good, so that the first chunk is never given back. */
    uint64_t passing_bytes;
    uint64_t allocations;
    uint64_t denied_bytes; /* What the driver last had no room for, or UNLIMITED. */
    uint64_t wanted_bytes; /* The most by which it is growing, while it is busy. */

    bool busy; /* With `work`, which alone touches the rest. */
    struct work work;
    struct list surplus_chunks, surplus_pages;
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

/* Blocks to make the first chunk, with `kept_bytes` at heap->kept. A zeroed heap may be finished.
 */
enum status heap_init(struct heap *heap, struct ledger *ledger, struct device *device,
                      enum memory kind, uint64_t kept_bytes, struct error *error);
void heap_fini(struct heap *heap);

/* The most that the pool may hold. */
uint64_t heap_limit_bytes(const struct heap *heap);

enum verdict heap_allot(struct heap *heap, const struct charge *charge, struct allotment *allotment,
                        struct error *error);

/* The same, for one who holds the passing `held` meanwhile, and so must not wait for that. */
enum verdict heap_allot_beside(struct heap *heap, const struct charge *charge,
                               const struct allotment *held, struct allotment *allotment,
                               struct error *error);
void allotment_release(struct allotment *allotment);

/* As charge_check, for a region or a set. These lie beside the heaps in the host's memory, so the
 * heaps may first have to give some back. */
enum verdict heaps_check_mapping(const struct charge *charge, struct error *error);

/* Gives back chunks that have long been unused. True while there may be more. */
bool heap_sweep(struct heap *heap);

#endif
