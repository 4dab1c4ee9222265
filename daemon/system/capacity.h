/* What this process may use of the host: its hardware, less what the cgroups above the process
 * deny. Each call reads the present limits, of cgroup v2 or v1. */
#ifndef DAEMON_SYSTEM_CAPACITY_H
#define DAEMON_SYSTEM_CAPACITY_H

#include <stdbool.h>
#include <stdint.h>

struct capacity {
    uint64_t memory_bytes;
    bool memory_is_capped; /* By a cgroup. */
    int processors;        /* At least 1. A quota of processor time is rounded up. */
    uint64_t mappings;     /* vm.max_map_count */
};

/* Reads /proc and /sys under `root`, which is "" but in tests. */
struct capacity capacity_read(const char *root);

#endif
