/* A client process. It takes one command a line, and answers each with a line that starts "ok":
 *
 *   load ...                 set up a load, in place of the last, and check its results
 *   run START_US END_US      loop between those times; answers RATE MEDIAN_US P99_US
 *   drop                     free the load
 *
 * It dies at any failure or wrong result. */
#ifndef TESTS_BENCH_WORKER_WORKER_H
#define TESTS_BENCH_WORKER_WORKER_H

#include "tests/bench/worker/load.h"

/* A load's host memory. A request in flight has a slot. */
struct station {
    struct load load;
    uint16_t *a[LOAD_MOST_DEPTH], *d[LOAD_MOST_DEPTH];
    uint16_t *b; /* NULL unless the weight is on the host. */
};

/* One way of getting a product. It holds one station at a time, and keeps its own state. */
struct backend {
    bool computes; /* Or it only moves as many bytes. */
    void (*open)(const struct load *load);
    void *(*allocate)(size_t size_bytes);
    void (*release)(void *memory);

    /* Given a filled station, makes resident what its load says is. May be NULL. */
    void (*place)(const struct station *station);

    /* Slots are waited for in the order of their submits. */
    void (*submit)(const struct station *station, int slot, int weight);
    void (*wait)(const struct station *station, int slot);

    /* Copies a resident D to the first slot's. */
    void (*fetch)(const struct station *station);
    void (*close)(void);
};

/* Serves standard input until it ends. */
void worker_serve(const struct backend *backend);

#endif
