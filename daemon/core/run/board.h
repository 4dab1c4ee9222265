/* A device, with all that the core keeps for it. */
#ifndef DAEMON_CORE_RUN_BOARD_H
#define DAEMON_CORE_RUN_BOARD_H

#include "daemon/core/plan/cache.h"
#include "daemon/core/run/lane.h"

struct board {
    struct host *host;
    struct runs *runs;
    struct device *device;
    struct vault vault;
    struct plan_cache plans;

    struct list shares;
    struct queue queues[LANE_COUNT];
    struct lane_state lanes[LANE_COUNT];
    struct list under_way; /* Runs with kin that have taken a compute step. */
    size_t run_count;      /* Admitted, and not ended. */
    uint64_t stacks_until; /* Until this launch, its clients count as sharing weights. */
    struct device_stats stats;
};

/* Blocks. board_fini is needed even after a failure. */
enum status board_init(struct board *board, struct runs *runs, struct ledger *ledger,
                       struct device *device, size_t index, struct error *error);
void board_fini(struct board *board);

/* Hands the steps that have ended back to their runs. A failure means that the device is lost. */
enum status board_collect(struct board *board, struct error *error);

/* For a lost device: takes every launch as ended. Their runs must have been failed. */
void board_abandon(struct board *board);

/* When the device should next be looked at: NEVER, a time, or 0 for at once. */
uint64_t board_next_look_ns(const struct board *board);

#endif
