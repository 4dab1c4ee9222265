/* What the operator decides for the core. */
#ifndef DAEMON_CORE_SETTINGS_H
#define DAEMON_CORE_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/base/limits.h"

#define UNLIMITED UINT64_MAX

enum resource {
    RESOURCE_DEVICE, /* Tensors, its sets' copies and scratch, on all devices. */
    RESOURCE_REGIONS,
    RESOURCE_FLIGHT, /* Input and output streams of admitted requests. */
    RESOURCE_SETS,   /* Sets, in host memory or in files. */
    RESOURCE_COUNT
};

struct tenant_settings {
    char name[LIMIT_TENANT_NAME_BYTES + 1];
    uint32_t share; /* Its weight when tenants compete for a device; at least 1. */
    uint32_t sessions;
    uint64_t quota_bytes[RESOURCE_COUNT];
};

struct settings {
    struct tenant_settings defaults; /* For a tenant that is not listed. */
    struct tenant_settings *tenants;
    size_t tenant_count;

    uint64_t device_bytes; /* All that the daemon takes of each device's memory. */
    uint64_t host_bytes;   /* Regions, streams and what sets have in memory, of all tenants. */
    uint64_t
        footprint_bytes; /* Those, idle pinned memory and the cpu device; or host_bytes if more. */
    uint64_t bookkeeping_bytes; /* For the handles and open requests of all sessions. */
    uint32_t regions;           /* Of all sessions; each is one of the process's mappings. */
    uint32_t sessions;          /* At most LIMIT_SESSIONS. */
    uint32_t lease_ms;          /* A ZeroMQ session ends after this long in silence. */
    uint32_t stall_ms;          /* An upload or an unread result expires after this long. */
    uint32_t hang_ms;           /* A launch that takes this long means a lost device. */
};

/* No quotas, shares of 1, and limits that fit in `memory_bytes` of the host's memory. */
void settings_init(struct settings *settings, uint64_t memory_bytes);

/* Who a session is. An administrator may open, replace and remove any tenant's sets. */
struct identity {
    char tenant[LIMIT_TENANT_NAME_BYTES + 1];
    bool admin;
};

#endif
