#include "daemon/core/memory/vault.h"

#include <sys/param.h>

enum status vault_init(struct vault *vault, struct ledger *ledger, struct device *device,
                       size_t index, uint64_t kept_bytes, struct error *error)
{
    *vault = (struct vault){.host = ledger->host, .device = device, .index = index};
    list_init(&vault->idle.list);
    list_init(&vault->busy);
    if (!hash_table_init(&vault->replicas))
        return failure(error, STATUS_NO_MEMORY, "no memory for a device's replicas");
    if (heap_init(&vault->heaps[MEMORY_DEVICE], ledger, device, MEMORY_DEVICE, kept_bytes, error))
        return error->status;
    return heap_init(&vault->heaps[MEMORY_PINNED], ledger, device, MEMORY_PINNED, 0, error);
}

void vault_fini(struct vault *vault)
{
    for (int kind = 0; kind < MEMORY_COUNT; kind++)
        heap_fini(&vault->heaps[kind]);
    hash_table_fini(&vault->replicas);
}

static uint64_t room_bytes(uint64_t limit_bytes, uint64_t used_bytes,
                           const struct idle_replicas *idle)
{
    return limit_bytes - MIN(limit_bytes, used_bytes - idle->size_bytes);
}

uint64_t vault_room_bytes(const struct vault *vault, const struct tenant *tenant)
{
    const struct heap *heap = &vault->heaps[MEMORY_DEVICE];
    const uint64_t own_bytes =
        room_bytes(tenant->settings.quota_bytes[RESOURCE_DEVICE],
                   tenant->stats.used_bytes[RESOURCE_DEVICE], &tenant->idle[vault->index]);
    const uint64_t all_bytes =
        room_bytes(heap_limit_bytes(heap), heap->pool.used_bytes, &vault->idle);
    return MIN(own_bytes, all_bytes);
}

bool vault_sweep(struct vault *vault)
{
    bool again = false;
    for (int kind = 0; kind < MEMORY_COUNT; kind++)
        again |= heap_sweep(&vault->heaps[kind]);
    return again;
}

void vault_count(const struct vault *vault, struct device_stats *stats)
{
    stats->tensor_bytes = vault->tensor_bytes;
    stats->replicas = vault->stats;
    for (int kind = 0; kind < MEMORY_COUNT; kind++) {
        const struct heap *heap = &vault->heaps[kind];
        stats->pool_bytes[kind] = heap->pool.size_bytes;
        stats->pool_used_bytes[kind] = heap->pool.used_bytes - heap->kept->size_bytes;
        stats->allocations += heap->allocations;
    }
}
