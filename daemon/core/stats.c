#include "daemon/core/stats.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/core/state.h"

static void add_tenant(struct tenant_stats *total, const struct tenant_stats *tenant)
{
    total->sessions += tenant->sessions;
    total->open_requests += tenant->open_requests;
    total->problems += tenant->problems;
    total->flops += tenant->flops;
    total->moved_bytes += tenant->moved_bytes;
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

static bool may_see(const struct identity *viewer, const struct tenant *tenant)
{
    return !viewer || viewer->admin || strcmp(viewer->tenant, tenant->stats.name) == 0;
}

static struct session_stats describe_session(const struct session *session)
{
    const struct flow *flow = &client_of(session)->flow;
    return (struct session_stats){.number = session->number,
                                  .tenant = session->identity.tenant,
                                  .origin = session->origin,
                                  .device = session->vault->index,
                                  .open_requests = session->job_count,
                                  .handles = session->handles.table.count,
                                  .tensor_bytes = session->handles.held_bytes[BUFFER_TENSOR],
                                  .region_bytes = session->handles.held_bytes[BUFFER_REGION],
                                  .flight_bytes = flow->passing_bytes,
                                  .device_ns = flow->device_ns > 0 ? (uint64_t)flow->device_ns : 0};
}

struct session_stats *core_list_sessions(const struct core *core, const struct identity *viewer,
                                         size_t *count)
{
    struct session_stats *sessions = calloc(core->sessions.count + 1, sizeof *sessions);
    *count = 0;
    list_for_each(struct session, session, &core->sessions.open, in_all)
        if (sessions && may_see(viewer, session->tenant))
            sessions[(*count)++] = describe_session(session);
    return sessions;
}

bool core_stats(const struct core *core, const struct identity *viewer, struct stats *stats)
{
    const uint64_t now_ns = core->host.hooks.now_ns(core->host.hooks.context);
    *stats = (struct stats){.uptime_ms =
                                (now_ns + host_paused_ns(&core->host) - core->start_ns) / NS_PER_MS,
                            .sets = core->sets.catalog.count,
                            .draining = core->draining,
                            .device_count = core->board_count};
    for (size_t i = 0; i < core->board_count; i++) {
        stats->devices[i] = core->boards[i].stats;
        vault_count(&core->boards[i].vault, &stats->devices[i]);
    }

    size_t count = 0;
    list_for_each(struct tenant, tenant, &core->ledger.tenants, link)
        count++;
    if (!(stats->tenants = calloc(count + 1, sizeof *stats->tenants)))
        return false;
    list_for_each(struct tenant, tenant, &core->ledger.tenants, link) {
        add_tenant(&stats->total, &tenant->stats);
        if (may_see(viewer, tenant))
            stats->tenants[stats->tenant_count++] = tenant->stats;
    }
    return true;
}
