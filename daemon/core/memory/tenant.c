#include "daemon/core/memory/tenant.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/name.h"

void ledger_init(struct ledger *ledger, struct host *host)
{
    *ledger = (struct ledger){.host = host};
    list_init(&ledger->tenants);
    list_init(&ledger->host_heaps);
}

void ledger_fini(struct ledger *ledger)
{
    list_for_each(struct tenant, tenant, &ledger->tenants, link)
        free(tenant);
}

static void configure(struct tenant *tenant)
{
    const struct settings *settings = &tenant->ledger->host->settings;
    tenant->settings = settings->defaults;
    if (strcmp(tenant->stats.name, TENANT_SYSTEM) == 0)
        for (int resource = 0; resource < RESOURCE_COUNT; resource++)
            tenant->settings.quota_bytes[resource] = UNLIMITED;
    for (size_t i = 0; i < settings->tenant_count; i++)
        if (strcmp(settings->tenants[i].name, tenant->stats.name) == 0)
            tenant->settings = settings->tenants[i];
}

void ledger_configure(struct ledger *ledger)
{
    list_for_each(struct tenant, tenant, &ledger->tenants, link)
        configure(tenant);
}

struct tenant *tenant_get(struct ledger *ledger, const char *name)
{
    list_for_each(struct tenant, known, &ledger->tenants, link)
        if (strcmp(known->stats.name, name) == 0)
            return known;

    struct tenant *tenant = calloc(1, sizeof *tenant);
    if (!tenant)
        return NULL;
    tenant->ledger = ledger;
    snprintf(tenant->stats.name, sizeof tenant->stats.name, "%s", name);
    for (int device = 0; device < LIMIT_DEVICES; device++)
        list_init(&tenant->idle[device].list);
    configure(tenant);
    list_append(&ledger->tenants, &tenant->link);
    return tenant;
}

static enum verdict judge(uint64_t size, uint64_t used, uint64_t passing, uint64_t limit,
                          enum verdict busy)
{
    if (size == 0 || used + size <= limit)
        return VERDICT_GRANTED;
    return used - passing + size <= limit ? busy : VERDICT_REFUSED;
}

enum verdict charge_check_quota(const struct charge *charge, struct error *error)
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
    return own;
}

enum verdict charge_check(const struct charge *charge, struct error *error)
{
    const enum verdict own = charge_check_quota(charge, error);
    if (own == VERDICT_REFUSED || charge->resource == RESOURCE_DEVICE)
        return own;

    const struct ledger *ledger = charge->tenant->ledger;
    const enum verdict host =
        judge(charge->size_bytes, ledger->host_bytes, ledger->host_passing_bytes,
              ledger->host->settings.host_bytes, VERDICT_MEMORY_BUSY);
    if (host == VERDICT_REFUSED)
        error_format(error, STATUS_NO_MEMORY,
                     "%" PRIu64 " bytes of host memory are needed and %" PRIu64
                     " are held, but the daemon's limit is %" PRIu64,
                     charge->size_bytes, ledger->host_bytes, ledger->host->settings.host_bytes);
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
        tenant->ledger->host_bytes += change;
        tenant->ledger->host_passing_bytes += passing;
    }
    if (charge->resource == RESOURCE_REGIONS || charge->resource == RESOURCE_SETS)
        tenant->ledger->mapped_bytes += change;
}

void charge_add(const struct charge *charge)
{
    account(charge, charge->size_bytes);
}

void charge_remove(const struct charge *charge)
{
    account(charge, -charge->size_bytes);
    charge->tenant->ledger->host->room_changed = true;
}

void set_charge_change(struct tenant *tenant, struct set_charge *held, struct set_charge wanted)
{
    account(&(struct charge){tenant, RESOURCE_SETS, false, 0},
            wanted.memory_bytes - held->memory_bytes);
    tenant->stats.used_bytes[RESOURCE_SETS] += wanted.filed_bytes - held->filed_bytes;
    tenant->ledger->host->room_changed = true;
    *held = wanted;
}
