/* The loop's clock, which leaves out the time for which the loop did not run.
 *
 * A process can be stopped, its cgroup frozen or its machine suspended. That is no fault of a
 * client or a device, so no timeout may count it. The loop reads the clock all the time, and says
 * when it sleeps; any other long gap between two readings is a pause.
 */
#ifndef DAEMON_IO_CLOCK_H
#define DAEMON_IO_CLOCK_H

#include <stdint.h>

/* Starts zeroed. `real_ns` below is a monotonic time. */
struct clock {
    uint64_t read_ns, wake_ns; /* Real. */
    uint64_t paused_ns;        /* All that it has left out. */
};

uint64_t clock_read(struct clock *clock, uint64_t real_ns);

/* Gives how long to sleep for a deadline on this clock, or UINT64_MAX when it has none. That may
 * end before the deadline, since a pause within a sleep cannot be seen. */
uint64_t clock_sleep(struct clock *clock, uint64_t real_ns, uint64_t deadline_ns);
void clock_wake(struct clock *clock, uint64_t real_ns);

#endif
