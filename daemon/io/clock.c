#include "daemon/io/clock.h"

#include <sys/param.h>

/* Together, the most of a pause that counts. Some must, or a loop whose every turn is slow would
 * never find a hang. */
enum {
    GAP_NS = 50000000,
    SLEEP_NS = 100000000
};

uint64_t clock_read(struct clock *clock, uint64_t real_ns)
{
    const uint64_t due_ns = MAX(clock->read_ns, clock->wake_ns);
    if (clock->read_ns && real_ns - GAP_NS > due_ns)
        clock->paused_ns += real_ns - GAP_NS - due_ns;
    clock->read_ns = real_ns;
    return real_ns - clock->paused_ns;
}

uint64_t clock_sleep(struct clock *clock, uint64_t real_ns, uint64_t deadline_ns)
{
    const uint64_t now_ns = clock_read(clock, real_ns);
    if (deadline_ns == UINT64_MAX)
        return clock->wake_ns = UINT64_MAX;
    const uint64_t sleep_ns = deadline_ns > now_ns ? MIN(deadline_ns - now_ns, SLEEP_NS) : 0;
    clock->wake_ns = real_ns + sleep_ns;
    return sleep_ns;
}

void clock_wake(struct clock *clock, uint64_t real_ns)
{
    clock_read(clock, real_ns);
    clock->wake_ns = 0;
}
