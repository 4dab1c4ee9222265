/* Our kernels, driven as the daemon drives them: each call plans, repacks what it must, and
 * multiplies. */
#ifndef TESTS_BENCH_KERNELS_OURS_H
#define TESTS_BENCH_KERNELS_OURS_H

#include "kernels/kernels.h"
#include "tests/bench/kernels/race.h"

enum {
    VARIANT_PLANNED = -1,
    VARIANT_NOT_INVARIANT = -2 /* Planned too, as if the case did not ask for row_invariant. */
};

struct ours {
    struct workload *workload;
    struct kernels *kernels;
    struct copier *copier;
    struct gpu_buffer scratch;
};

/* It lasts as long as the process. */
struct ours ours_open(struct workload *workload, bool portable);

/* For whatever case the workload holds. */
struct contender ours_contender(struct ours *ours, int variant);

#endif
