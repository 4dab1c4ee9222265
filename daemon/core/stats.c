#include "daemon/core/stats.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/core/unit.h"

void histogram_add(struct histogram *histogram, uint64_t value)
{
    const int bucket = value > 1 ? 64 - __builtin_clzll(value - 1) : 0;
    histogram->buckets[bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1]++;
    histogram->count++;
    histogram->sum += value;
}

static void add_tenant(struct tenant_stats *total, const struct tenant_stats *tenant)
{
    total->sessions += tenant->sessions;
    total->open_requests += tenant->open_requests;
    total->problems += tenant->problems;
    total->flops += tenant->flops;
    total->device_ns += tenant->device_ns;
    for (int resource = 0; resource < RESOURCE_COUNT; resource++)
        total->used_bytes[resource] += tenant->used_bytes[resource];
    for (int status = 0; status < STATUS_COUNT; status++)
        total->errors[status] += tenant->errors[status];
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        total->queue_wait_us.buckets[bucket] += tenant->queue_wait_us.buckets[bucket];
    total->queue_wait_us.count += tenant->queue_wait_us.count;
    total->queue_wait_us.sum += tenant->queue_wait_us.sum;
}

static struct device_stats stats_of(const struct unit *unit)
{
    struct device_stats stats = unit->stats;
    for (int kind = 0; kind < MEMORY_COUNT; kind++) {
        const struct heap *heap = &unit->heaps[kind];
        stats.pool_bytes[kind] = heap->pool.size_bytes;
        stats.pool_used_bytes[kind] = heap->pool.used_bytes - heap->kept->size_bytes;
        stats.allocations += heap->allocations;
    }
    return stats;
}

bool core_stats(const struct core *core, const struct identity *viewer, struct stats *stats)
{
    *stats = (struct stats){.uptime_ms = (core->host.now_ns(core->host.context) - core->start_ns) /
                                         NS_PER_MS,
                            .sets = core->catalog.count,
                            .draining = core->draining,
                            .device_count = core->unit_count};
    for (size_t i = 0; i < core->unit_count; i++)
        stats->devices[i] = stats_of(&core->units[i]);

    size_t count = 0;
    list_for_each(struct tenant, tenant, &core->tenants, link)
        count++;
    if (!(stats->tenants = calloc(count + 1, sizeof *stats->tenants)))
        return false;
    list_for_each(struct tenant, tenant, &core->tenants, link) {
        add_tenant(&stats->total, &tenant->stats);
        if (!viewer || viewer->admin || strcmp(viewer->tenant, tenant->stats.name) == 0)
            stats->tenants[stats->tenant_count++] = tenant->stats;
    }
    return true;
}
