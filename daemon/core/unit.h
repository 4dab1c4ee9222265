/* A device, with what the core keeps for it: its memory, its queues and its launches in flight. */
#ifndef DAEMON_CORE_UNIT_H
#define DAEMON_CORE_UNIT_H

#include "daemon/core/heap.h"
#include "daemon/core/launch.h"

struct unit_lane {
    struct fair_queue tenants;
    struct launch *launches[LANE_DEPTH]; /* Launch number i is at i % LANE_DEPTH. */
    uint64_t submitted, ended;
    uint64_t stacks_until; /* Until this launch, its clients count as sharing weights. */
    uint64_t waiting_ns;   /* The cost of the whole tasks in its queue. */
};

struct unit {
    struct core *core;
    struct device *device;
    size_t index;
    struct heap heaps[MEMORY_COUNT];
    struct list replicas; /* Least recently used first. */
    size_t task_count;    /* Admitted, and not ended. */
    struct unit_lane lanes[LANE_COUNT];
    struct device_stats stats;
};

/* Blocks. unit_fini is needed even after a failure. */
enum status unit_init(struct unit *unit, struct core *core, struct device *device, size_t index,
                      struct error *error);
void unit_fini(struct unit *unit);

/* Sends a sealed launch, which must be the lane's next. A failure means that the device is lost. */
enum status unit_submit(struct unit *unit, enum lane lane, struct error *error);

/* Hands the steps that have ended back to their tasks. It fails likewise, and when a launch hangs.
 */
enum status unit_collect(struct unit *unit, struct error *error);

/* For a lost device: takes every launch as ended. Their tasks must have been failed. */
void unit_abandon(struct unit *unit);

/* Brings `wait` forward to when the device should next be looked at. */
void unit_limit_wait(const struct unit *unit, struct core_wait *wait);

#endif
