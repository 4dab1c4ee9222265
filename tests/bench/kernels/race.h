/* Times several ways of computing one workload, in turns. */
#ifndef TESTS_BENCH_KERNELS_RACE_H
#define TESTS_BENCH_KERNELS_RACE_H

#include "tests/bench/kernels/workload.h"

/* For one call. */
struct lap {
    double device_us;
    double host_us; /* To enqueue it. */
};

/* Some calls, back to back between two events. The stream is held, for up to `hold_us`, while the
 * host enqueues them; so the events show the device's time, whatever a launch costs the host. */
struct window {
    int calls;
    double hold_us;
};

struct contender {
    const char *name;
    void *state;
    int choice; /* Tells contenders with one state apart. */

    /* It has one of these. The second is for another process, which runs the whole window. */
    void (*enqueue)(const struct contender *contender, int set);
    struct lap (*run_window)(const struct contender *contender, struct window window);

    /* The medians over its windows, and the range of the device's time. */
    struct lap lap;
    double least_us, most_us;
};

struct race_options {
    int rounds;
    int window_us;
    bool hold;
};

struct race {
    struct race_options options;
    struct workload *workload;
    cudaEvent_t start, stop;
    volatile uint32_t *released; /* Pinned. */
};

/* It lasts as long as the process. */
struct race race_open(const struct race_options *options, struct workload *workload);

/* The first contender sets the calls in a window. A window that hangs ends the process. */
void race_run(struct race *race, struct contender *contenders, size_t count);

/* Ends the process if this is not called again, or with false, within a few seconds. */
void race_watch(bool on);

#endif
