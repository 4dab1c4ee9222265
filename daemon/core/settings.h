/* What the operator decides for the core. */
#ifndef DAEMON_CORE_SETTINGS_H
#define DAEMON_CORE_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/limits.h"

#define UNLIMITED UINT64_MAX

enum resource {
    RESOURCE_DEVICE, /* Tensors, its sets' copies and scratch, on all devices. */
    RESOURCE_REGIONS,
    RESOURCE_FLIGHT, /* Input and output streams of admitted requests. */
    RESOURCE_SETS,   /* Sets, which lie in host memory. */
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
    uint64_t host_bytes;   /* Regions, streams and sets of all tenants together. */
    uint32_t sessions;     /* At most LIMIT_SESSIONS. */
    uint32_t lease_ms;     /* A ZeroMQ session ends after this long in silence. */
    uint32_t stall_ms;     /* An upload or an unread result expires after this long. */
    uint32_t hang_ms;      /* A batch that takes this long means a lost device. */
};

/* No quotas, shares of 1, and host_bytes at three quarters of the host's memory. */
void settings_init(struct settings *settings);

/* Who a session is. An administrator may open, replace and remove any tenant's sets. */
struct identity {
    char tenant[LIMIT_TENANT_NAME_BYTES + 1];
    bool admin;
};

#endif
