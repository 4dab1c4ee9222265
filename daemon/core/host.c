#include "daemon/core/host.h"

#define SWEEP_INTERVAL_NS (250 * NS_PER_MS)

void host_defer(struct host *host, struct work *work, void (*run)(struct work *work),
                void (*finish)(struct work *work))
{
    work->run = run;
    work->finish = finish;
    work->host = host;
    host->work_count++;
    host->hooks.defer(host->hooks.context, work);
}

void work_finish(struct work *work)
{
    struct host *host = work->host;
    host_read_clock(host);
    host->work_count--;
    host->room_changed = true;
    work->finish(work);
}

void host_expect_sweep(struct host *host)
{
    if (host->sweep_ns == NEVER)
        host->sweep_ns = host->now_ns + SWEEP_INTERVAL_NS;
}
