/* The daemon's own counters, which explain a row. */
#ifndef TESTS_BENCH_SHARING_COUNTERS_H
#define TESTS_BENCH_SHARING_COUNTERS_H

#include <gemmd.h>

#include "tests/bench/common/report.h"

/* Summed over the devices; NaN if the daemon did not answer. */
struct counters {
    double problems, launches, stacked_problems, busy_seconds, allocations, device_bytes;
};

struct counters counters_read(gemmd *connection);

/* Adds what happened since `before` to the row: the mean batch, its time on the device, the share
 * of problems that were stacked, and the allocations that the device made. */
void counters_explain(gemmd *connection, const struct counters *before, struct row *row);

#endif
