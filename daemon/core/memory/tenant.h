/* Tenants, and what each holds against its quotas.
 *
 * Memory is lasting (a tensor, a region, a set) or passing (held by a request until it ends). What
 * passing memory is in the way of is worth waiting for; what lasting memory is in the way of is
 * not.
 */
#ifndef DAEMON_CORE_MEMORY_TENANT_H
#define DAEMON_CORE_MEMORY_TENANT_H

#include "daemon/core/host.h"
#include "daemon/core/stats.h"
#include "proto/base/list.h"

/* Only VERDICT_REFUSED fills an error. After the others, ask again when the host's room_changed. */
enum verdict {
    VERDICT_GRANTED,
    VERDICT_WAIT,         /* For a worker, or for its own session. */
    VERDICT_QUOTA_BUSY,   /* For its tenant's passing memory. */
    VERDICT_MEMORY_BUSY,  /* For anyone's. */
    VERDICT_REPLICA_BUSY, /* For others to finish with a replica, which can then give way. */
    VERDICT_REFUSED
};

/* All tenants, and what they hold together of the host's memory. */
struct ledger {
    struct host *host;
    struct list tenants;
    uint64_t host_bytes, host_passing_bytes;
    uint64_t mapped_bytes; /* The part of host_bytes that is in no heap. */
    uint64_t region_count;
    struct list host_heaps;
};

/* Replicas that could be dropped now, least recently used first. */
struct idle_replicas {
    struct list list;
    uint64_t size_bytes;
};

/* It lasts as long as the ledger, and so do its counters. */
struct tenant {
    struct list link;
    struct ledger *ledger;
    struct tenant_settings settings;
    struct tenant_stats stats;
    uint64_t passing_bytes[RESOURCE_COUNT];
    struct idle_replicas idle[LIMIT_DEVICES];
    bool lingers; /* See session/precedence.c. */
};

struct charge {
    struct tenant *tenant;
    enum resource resource;
    bool passing;
    uint64_t size_bytes;
};

/* What a set holds of RESOURCE_SETS. All of it counts against its tenant's quota, but what lies in
 * files takes none of the host's memory. */
struct set_charge {
    uint64_t memory_bytes, filed_bytes;
};

void ledger_init(struct ledger *ledger, struct host *host);
void ledger_fini(struct ledger *ledger);

/* Has every tenant take up the host's present settings. */
void ledger_configure(struct ledger *ledger);

/* Finds or adds the tenant. NULL when there is no memory. */
struct tenant *tenant_get(struct ledger *ledger, const char *name);

/* Whether the tenant's quota, and the daemon's limit on host memory, have room for the charge. */
enum verdict charge_check(const struct charge *charge, struct error *error);

/* The same, for the quota alone. */
enum verdict charge_check_quota(const struct charge *charge, struct error *error);

void charge_add(const struct charge *charge);
void charge_remove(const struct charge *charge);

/* Makes `held` what is `wanted`, whatever the limits. */
void set_charge_change(struct tenant *tenant, struct set_charge *held, struct set_charge wanted);

#endif
