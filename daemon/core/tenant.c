#include "daemon/core/tenant.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void tenant_configure(struct tenant *tenant)
{
    const struct settings *settings = &tenant->core->settings;
    tenant->settings = settings->defaults;
    if (strcmp(tenant->stats.name, TENANT_SYSTEM) == 0)
        for (int resource = 0; resource < RESOURCE_COUNT; resource++)
            tenant->settings.quota_bytes[resource] = UNLIMITED;
    for (size_t i = 0; i < settings->tenant_count; i++)
        if (strcmp(settings->tenants[i].name, tenant->stats.name) == 0)
            tenant->settings = settings->tenants[i];
}

struct tenant *tenant_get(struct core *core, const char *name)
{
    list_for_each(struct tenant, known, &core->tenants, link)
        if (strcmp(known->stats.name, name) == 0)
            return known;

    struct tenant *tenant = calloc(1, sizeof *tenant);
    if (!tenant)
        return NULL;
    tenant->core = core;
    snprintf(tenant->stats.name, sizeof tenant->stats.name, "%s", name);
    for (int unit = 0; unit < LIMIT_DEVICES; unit++) {
        for (int lane = 0; lane < LANE_COUNT; lane++) {
            fair_node_init(&tenant->lanes[unit][lane].node);
            fair_queue_init(&tenant->lanes[unit][lane].sessions);
        }
    }
    tenant_configure(tenant);
    list_append(&core->tenants, &tenant->link);
    return tenant;
}

static enum verdict judge(uint64_t size, uint64_t used, uint64_t passing, uint64_t limit,
                          enum verdict busy)
{
    if (size == 0 || used + size <= limit)
        return VERDICT_GRANTED;
    return used - passing + size <= limit ? busy : VERDICT_REFUSED;
}

enum verdict charge_check(const struct charge *charge, struct error *error)
{
    static const char *const names[RESOURCE_COUNT] = {"device memory", "regions", "bytes in flight",
                                                      "sets"};
    const struct tenant *tenant = charge->tenant;
    const uint64_t used = tenant->stats.used_bytes[charge->resource];
    const uint64_t quota = tenant->settings.quota_bytes[charge->resource];
    const enum verdict own =
        judge(charge->size_bytes, used, tenant->passing_bytes[charge->resource], quota,
              VERDICT_QUOTA_BUSY);
    if (own == VERDICT_REFUSED)
        error_format(error, STATUS_QUOTA,
                     "tenant %s needs %" PRIu64 " bytes and holds %" PRIu64
                     ", but its quota on %s is %" PRIu64,
                     tenant->stats.name, charge->size_bytes, used, names[charge->resource], quota);
    if (own == VERDICT_REFUSED || charge->resource == RESOURCE_DEVICE)
        return own;

    const struct core *core = tenant->core;
    const enum verdict host = judge(charge->size_bytes, core->host_bytes, core->host_passing_bytes,
                                    core->settings.host_bytes, VERDICT_MEMORY_BUSY);
    if (host == VERDICT_REFUSED)
        error_format(error, STATUS_NO_MEMORY,
                     "%" PRIu64 " bytes of host memory are needed and %" PRIu64
                     " are held, but the daemon's limit is %" PRIu64,
                     charge->size_bytes, core->host_bytes, core->settings.host_bytes);
    return host > own ? host : own;
}

/* `change` wraps, to subtract. */
static void account(const struct charge *charge, uint64_t change)
{
    struct tenant *tenant = charge->tenant;
    const uint64_t passing = charge->passing ? change : 0;
    tenant->stats.used_bytes[charge->resource] += change;
    tenant->passing_bytes[charge->resource] += passing;
    if (charge->resource != RESOURCE_DEVICE) {
        tenant->core->host_bytes += change;
        tenant->core->host_passing_bytes += passing;
    }
}

void charge_add(const struct charge *charge)
{
    account(charge, charge->size_bytes);
}

void charge_remove(const struct charge *charge)
{
    account(charge, -charge->size_bytes);
    charge->tenant->core->room_changed = true;
}
