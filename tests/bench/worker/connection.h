/* A load's use of libgemmd. */
#ifndef TESTS_BENCH_WORKER_CONNECTION_H
#define TESTS_BENCH_WORKER_CONNECTION_H

#include <gemmd.h>

#include "tests/bench/worker/load.h"

void gemmd_require(gemmd_status status, const char *call);

#define GEMMD(call) gemmd_require((call), #call)

gemmd_status connection_open(const struct address *address, gemmd **connection);

/* Stores the load's shared weights as its set. */
gemmd_status connection_put_weights(gemmd *connection, const struct load *load);

/* One of those weights, as the k×n view that a problem takes. */
gemmd_status connection_open_weight(gemmd *connection, const struct load *load, int weight,
                                    gemmd_view *b);

/* With A and D in host memory. */
gemmd_problem connection_problem(const struct load *load, const void *a, gemmd_view b, void *d);

#endif
