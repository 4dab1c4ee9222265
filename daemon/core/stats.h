/* A snapshot of the core's counters. */
#ifndef DAEMON_CORE_STATS_H
#define DAEMON_CORE_STATS_H

#include "daemon/core/settings.h"
#include "daemon/device/device.h"

/* Bucket i counts the values in (2^(i-1), 2^i]; the first also takes 0, the last all above. */
enum {
    HISTOGRAM_BUCKETS = 24
};

struct histogram {
    uint64_t buckets[HISTOGRAM_BUCKETS];
    uint64_t count, sum;
};

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    const int bucket = value > 1 ? 64 - __builtin_clzll(value - 1) : 0;
    histogram->buckets[bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1]++;
    histogram->count++;
    histogram->sum += value;
}

struct tenant_stats {
    char name[LIMIT_TENANT_NAME_BYTES + 1];
    uint64_t sessions, open_requests;
    uint64_t used_bytes[RESOURCE_COUNT];
    uint64_t problems; /* That ended in a result. */
    double flops;
    uint64_t moved_bytes; /* Between the host and a device, for requests that ended in a result. */
    uint64_t device_ns;   /* Its problems' part of the measured time of their launches. */
    uint64_t errors[STATUS_COUNT];  /* Requests that ended in each error. */
    struct histogram queue_wait_us; /* From when a problem could run to its first launch. */
};

/* How sets' tensors fare on one device. */
struct replica_stats {
    uint64_t hits, misses, evictions;
    uint64_t copied_bytes;
};

struct session_stats {
    uint64_t number;
    const char *tenant, *origin; /* Valid until the next call into the core. */
    uint64_t device;             /* Its index. */
    uint64_t open_requests, handles;
    uint64_t tensor_bytes, region_bytes, flight_bytes;
    uint64_t device_ns;
};

struct device_stats {
    const struct device *device; /* For its name, model and variants. */
    uint64_t sessions;
    uint64_t launches;         /* Those with problems. */
    uint64_t shared_launches;  /* Those of them that held problems of several sessions. */
    uint64_t stacked_problems; /* Problems that ran as rows of a taller one. */
    uint64_t busy_ns;
    uint64_t tensor_bytes; /* Anonymous tensors, and sets' copies and repacks. */
    uint64_t pool_bytes[MEMORY_COUNT], pool_used_bytes[MEMORY_COUNT];
    uint64_t allocations; /* Calls of memory_create. */
    struct histogram launch_problems;
    struct replica_stats replicas;
};

struct stats {
    uint64_t uptime_ms;
    uint64_t sets;
    bool draining;
    struct tenant_stats total;    /* Over all tenants. */
    struct tenant_stats *tenants; /* The caller frees it. */
    size_t tenant_count;
    struct device_stats devices[LIMIT_DEVICES];
    size_t device_count;
};

#endif
