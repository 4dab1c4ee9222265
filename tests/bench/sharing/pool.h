/* Client processes of one kind. They start once, and serve row after row. */
#ifndef TESTS_BENCH_SHARING_POOL_H
#define TESTS_BENCH_SHARING_POOL_H

#include "tests/bench/worker/load.h"

enum {
    POOL_MOST = 256,
    POOL_ARGUMENTS = 6
};

struct pool {
    const char *name;
    const char *argv[POOL_ARGUMENTS]; /* Empty for a pool that this host cannot have. */
    struct child workers[POOL_MOST];
    int started;
};

struct pace {
    double rate; /* Requests a second. */
    double median_us, p99_us;
};

/* Starts processes until there are `count`, without waiting for them. */
void pool_grow(struct pool *pool, int count);
void pool_stop(struct pool *pool);

/* These act on processes [first, first + count). When one of those fails, it has said why; they
 * stop the pool, which starts afresh at its next load, and return false. */
bool pool_load(struct pool *pool, int first, int count, const struct load *load);
bool pool_run(struct pool *pool, int first, int count, double window_us, struct pace paces[]);

/* The halves of pool_run, for a caller with work of its own. The first gives the window's end. */
double pool_begin(struct pool *pool, int first, int count, double window_us);
bool pool_end(struct pool *pool, int first, int count, double end_us, struct pace paces[]);

/* Has every process free its load; the same holds for a failure. */
bool pool_drop(struct pool *pool);

/* The rates added up, the median of the medians, and the worst p99. */
struct pace pace_combine(const struct pace paces[], int count);

/* The median of each figure. */
struct pace pace_median(const struct pace paces[], int count);

#endif
