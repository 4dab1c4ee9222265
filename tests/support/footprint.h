/* What a daemon holds: by its own accounts, and as the kernel sees it. */
#ifndef TESTS_SUPPORT_FOOTPRINT_H
#define TESTS_SUPPORT_FOOTPRINT_H

#include "tests/support/connection.h"

struct footprint {
    int64_t descriptors;
    int64_t memfds;       /* That it has mapped. */
    int64_t memory_bytes; /* Private and resident. */
    int64_t pool_bytes;   /* Host memory that its pools keep for reuse. */
};

/* Waits until the daemon has no session but this function's own, and its accounts are at zero. */
struct footprint footprint_at_rest(const struct test_daemon *daemon);

/* The same, and then until it holds no more than `before`, but for its pools and `slack_bytes` of
 * memory. Sanitizers keep freed memory, so with them leaks are left to the check at exit. */
void footprint_await(const struct test_daemon *daemon, const struct footprint *before,
                     int64_t slack_bytes);

/* A figure of /proc/PID/status that is in kB, such as "VmHWM". */
int64_t footprint_status_bytes(const struct test_daemon *daemon, const char *name);

/* The CPU time of all its threads so far. */
double footprint_cpu_seconds(const struct test_daemon *daemon);

#endif
