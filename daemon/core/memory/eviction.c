#include "daemon/core/memory/eviction.h"

#include "daemon/core/memory/replica.h"

/* What is in the way: a tenant's own quota, or the device's size. */
struct shortage {
    const struct tenant *owner; /* Whose replicas would help, or NULL for anyone's. */
    struct idle_replicas *idle;
    uint64_t wanted_bytes; /* What is held for good, with what is asked for. */
    uint64_t limit_bytes;
};

static struct shortage measure(struct vault *vault, const struct charge *charge, bool of_quota)
{
    struct tenant *tenant = charge->tenant;
    const struct heap *heap = &vault->heaps[MEMORY_DEVICE];
    if (!of_quota)
        return (struct shortage){NULL, &vault->idle,
                                 heap->pool.used_bytes - heap->passing_bytes + charge->size_bytes,
                                 heap_limit_bytes(heap)};
    return (struct shortage){tenant, &tenant->idle[vault->index],
                             tenant->stats.used_bytes[RESOURCE_DEVICE] -
                                 tenant->passing_bytes[RESOURCE_DEVICE] + charge->size_bytes,
                             tenant->settings.quota_bytes[RESOURCE_DEVICE]};
}

/* Whether it would fit once other runs have finished with their replicas. */
static bool is_worth_waiting(struct vault *vault, const void *run, const struct shortage *shortage)
{
    uint64_t busy_bytes = 0;
    list_for_each(struct replica, replica, &vault->busy, in_vault)
        if ((!run || replica->wanted_by != run) &&
            (!shortage->owner || replica->key.volume->owner == shortage->owner))
            busy_bytes += replica->size_bytes;
    return busy_bytes && shortage->wanted_bytes - shortage->idle->size_bytes - busy_bytes <=
                             shortage->limit_bytes;
}

/* NULL when there is none, or when dropping all would not be enough: a request that could never fit
 * must not cost anyone their replicas. */
static struct replica *choose_victim(const struct shortage *shortage)
{
    struct list *idle = &shortage->idle->list;
    if (shortage->wanted_bytes - shortage->idle->size_bytes > shortage->limit_bytes)
        return NULL;
    return shortage->owner ? list_first(idle, struct replica, in_owner)
                           : list_first(idle, struct replica, in_vault);
}

enum verdict eviction_allot(struct vault *vault, const void *run, const struct charge *charge,
                            struct allotment *allotment, struct error *error)
{
    struct heap *heap = &vault->heaps[MEMORY_DEVICE];
    for (int count = 0; count < REPLICAS_PER_TURN; count++) {
        const uint64_t denied_bytes = heap->denied_bytes;
        const enum verdict verdict = heap_allot(heap, charge, allotment, error);
        if (verdict != VERDICT_REFUSED)
            return verdict;
        const struct shortage shortage = measure(vault, charge, error->status == STATUS_QUOTA);
        struct replica *victim = choose_victim(&shortage);
        if (!victim && !is_worth_waiting(vault, run, &shortage))
            return VERDICT_REFUSED;
        if (!victim) {
            heap->denied_bytes = denied_bytes; /* Or it would ask the driver without end. */
            return VERDICT_REPLICA_BUSY;
        }
        replica_evict(victim);
    }
    vault->host->put_off = true;
    return VERDICT_WAIT;
}
