/* One process's use of the GPU: it checks and times cases, and prints their rows. It ends the
 * process at any CUDA error or hang. */
#ifndef TESTS_BENCH_KERNELS_SESSION_H
#define TESTS_BENCH_KERNELS_SESSION_H

#include "tests/bench/common/process.h"
#include "tests/bench/kernels/race.h"

struct session_options {
    struct race_options race;
    int variant; /* To force, or VARIANT_PLANNED. */
    bool sweep;  /* Add a row for each variant that takes the case. */
    bool portable;
    bool peers;
};

struct session;

/* Names the device in the report. The session lasts as long as the process. */
struct session *session_open(const struct session_options *options, struct report *report,
                             struct child *torch);

/* Fills and prints the case's row. False if any result of ours was wrong. */
bool session_run(struct session *session, const struct kernel_case *c, struct row *row);

#endif
