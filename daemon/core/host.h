/* The bottom of the core: the time, the workers and the settings that its host hands it, and how
 * any part asks to be looked at again. */
#ifndef DAEMON_CORE_HOST_H
#define DAEMON_CORE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/core/settings.h"

#define NEVER UINT64_MAX
#define NS_PER_MS UINT64_C(1000000)

/* Something slow. The host calls `run` on any other thread, and then work_finish on the core's. */
struct work {
    void (*run)(struct work *work);
    void (*finish)(struct work *work);
    struct host *host;
    void *host_data[24]; /* Room for the host, so that deferring cannot fail. */
};

void work_finish(struct work *work);

struct host_hooks {
    void *context;
    uint64_t (*now_ns)(void *context); /* It stands still while the daemon is paused. */
    void (*defer)(void *context, struct work *work);

    /* All that now_ns has left out so far, which counts for deadlines and the uptime. */
    uint64_t (*paused_ns)(void *context);
};

struct host {
    struct host_hooks hooks;
    struct settings settings;
    uint64_t now_ns;   /* Read once for each turn of the loop and each envelope. */
    uint64_t sweep_ns; /* When leases, stalls and idle memory are next looked at. */
    size_t work_count;

    /* A job that waits for admission may now get further. With `put_off`, that is so only on the
     * loop's next turn, so that a long chore leaves time for the clients. */
    bool room_changed, put_off;
};

static inline uint64_t host_read_clock(struct host *host)
{
    return host->now_ns = host->hooks.now_ns(host->hooks.context);
}

static inline uint64_t host_paused_ns(const struct host *host)
{
    return host->hooks.paused_ns(host->hooks.context);
}

void host_defer(struct host *host, struct work *work, void (*run)(struct work *work),
                void (*finish)(struct work *work));

/* Makes sure that a sweep is due. Sweeps go on for as long as they find something to watch. */
void host_expect_sweep(struct host *host);

#endif
