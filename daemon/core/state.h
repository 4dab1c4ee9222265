/* What the core's own files share. */
#ifndef DAEMON_CORE_STATE_H
#define DAEMON_CORE_STATE_H

#include "daemon/core/catalog.h"
#include "daemon/core/core.h"
#include "proto/list.h"

#define NEVER UINT64_MAX
#define NS_PER_MS UINT64_C(1000000)

struct core {
    struct core_host host;
    struct keeper keeper;
    struct settings settings;
    uint64_t start_ns;
    uint64_t now_ns; /* Read once for each step and each envelope. */

    struct unit *units;
    size_t unit_count;
    struct list tenants;
    struct catalog catalog;
    uint64_t host_bytes, host_passing_bytes; /* See tenant.h. */
    uint64_t handle_serial;

    struct list sessions;
    size_t session_count;
    struct list closed;    /* Sessions that wait for their last jobs. */
    struct list replying;  /* Sessions with something to say. */
    struct list admitting; /* Sessions with a job that waits for admission. */
    bool room_changed;     /* One of those may now get further. */
    struct job *favoured;  /* The waiting job that others let go first, or NULL. */
    struct task *claimant; /* The one that waits for replicas with its own anchored, or NULL. */

    struct list unblocked; /* Tasks whose turn on their tensors has come. */
    struct list commits;   /* Puts and removals, in the order in which they take effect. */
    struct list timed;     /* Jobs with a deadline. */
    uint64_t deadline_ns;  /* No later than the first of those. */
    uint64_t sweep_ns;     /* When leases, stalls and idle memory are next looked at. */

    size_t job_count, work_count;
    bool draining;
    struct error failure;
};

/* Hands `work` to the host. Its `finish` must call core_work_ended. */
void core_defer(struct core *core, struct work *work, void (*run)(struct work *work),
                void (*finish)(struct work *work));
void core_work_ended(struct core *core);

/* Makes sure that a sweep is due. Sweeps go on for as long as they find something to watch. */
void core_expect_sweep(struct core *core);

#endif
