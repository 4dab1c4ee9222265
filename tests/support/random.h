/* Seeded random numbers, the same on every host. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

/* Any state is a good seed, 0 included. */
struct random {
    uint64_t state;
};

uint64_t random_next(struct random *random);

/* From `least` to `most`, both included. */
int64_t random_between(struct random *random, int64_t least, int64_t most);

bool random_one_in(struct random *random, int count);

/* From -1 to 1. */
double random_real(struct random *random);

/* One element of an array. */
#define random_pick(random, array)                                                                 \
    ((array)[random_next(random) % (sizeof(array) / sizeof((array)[0]))])

/* GEMMD_TEST_SEED, or else 1. */
uint64_t random_test_seed(void);

#endif
