/* One device's plans, by their outlines. Those that were used least recently make way for new ones.
 */
#ifndef DAEMON_CORE_PLAN_CACHE_H
#define DAEMON_CORE_PLAN_CACHE_H

#include "daemon/core/plan/plan.h"
#include "proto/base/scratchpad.h"

enum {
    PLAN_CACHE_BYTES = 16 << 20
};

struct plan_cache {
    const struct device *device;
    struct hash_table table;
    struct list plans; /* Least recently used first. */
    size_t size_bytes;
    struct scratchpad outline;
};

/* False when there is no memory. It may be finished even so. */
bool plan_cache_init(struct plan_cache *cache, const struct device *device);
void plan_cache_fini(struct plan_cache *cache);

/* Room for an outline, until the next call. NULL when there is no memory. */
static inline struct outline *plan_cache_outline(struct plan_cache *cache, size_t most_forms)
{
    if (!scratchpad_reserve(&cache->outline, outline_bytes(most_forms)))
        return NULL;
    return (struct outline *)cache->outline.data;
}

/* Finds or drafts the plan, or refuses the outline. The caller holds the plan, which outlives its
 * place in the cache. */
enum status plan_cache_get(struct plan_cache *cache, const struct outline *outline,
                           struct plan **found, struct error *error);
void plan_drop(struct plan *plan);

#endif
