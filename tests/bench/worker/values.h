/* A load's random operands. Each element is a function of its place, so that a result can be
 * checked without keeping the weights. */
#ifndef TESTS_BENCH_WORKER_VALUES_H
#define TESTS_BENCH_WORKER_VALUES_H

#include "tests/bench/worker/load.h"

enum {
    VALUES_POISON = 0xffff /* A NaN. */
};

/* Every slot of a client has an A of its own. */
void values_fill_a(const struct load *load, int slot, uint16_t *a);
void values_fill_b(const struct load *load, int weight, uint16_t *b);

/* Dies if D holds a NaN, or if its corners or a sample of the rest differ from f64 sums. */
void values_check(const struct load *load, int slot, int weight, const uint16_t *d);

#endif
