/* Tenants, and what each holds against its quotas.
 *
 * Memory is lasting (a tensor, a region, a set) or passing (held by a request until it ends). What
 * passing memory is in the way of is worth waiting for; what lasting memory is in the way of is
 * not.
 */
#ifndef DAEMON_CORE_TENANT_H
#define DAEMON_CORE_TENANT_H

#include "daemon/core/fair.h"
#include "daemon/core/state.h"

/* Only VERDICT_REFUSED fills an error. After the others, ask again when core->room_changed. */
enum verdict {
    VERDICT_GRANTED,
    VERDICT_WAIT,         /* For a worker, or for its own session. */
    VERDICT_QUOTA_BUSY,   /* For its tenant's passing memory. */
    VERDICT_MEMORY_BUSY,  /* For anyone's. */
    VERDICT_REPLICA_BUSY, /* For others to finish with a replica, which can then give way. */
    VERDICT_REFUSED
};

/* A tenant's place in the queue for one lane of one device. */
struct tenant_lane {
    struct fair_node node;
    struct fair_queue sessions;
};

/* It lasts as long as the core, and so do its counters. */
struct tenant {
    struct list link;
    struct core *core;
    struct tenant_settings settings;
    struct tenant_stats stats;
    uint64_t passing_bytes[RESOURCE_COUNT];
    bool lingers; /* See precedence.c. */
    struct tenant_lane lanes[LIMIT_DEVICES][LANE_COUNT];
};

struct charge {
    struct tenant *tenant;
    enum resource resource;
    bool passing;
    uint64_t size_bytes;
};

/* Finds or adds the tenant. NULL when there is no memory. */
struct tenant *tenant_get(struct core *core, const char *name);

/* Takes up the core's present settings. */
void tenant_configure(struct tenant *tenant);

/* Whether the tenant's quota, and the daemon's limit on host memory, have room for the charge. */
enum verdict charge_check(const struct charge *charge, struct error *error);
void charge_add(const struct charge *charge);
void charge_remove(const struct charge *charge);

#endif
