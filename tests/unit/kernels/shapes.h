/* Problems for the planner, which never follows their pointers. */
#ifndef TESTS_UNIT_KERNELS_SHAPES_H
#define TESTS_UNIT_KERNELS_SHAPES_H

#include <stdlib.h>

#include "kernels/planner.h"

static const struct gpu_model h100 = {.multiprocessors = 132,
                                      .quads = 32,
                                      .families =
                                          FAMILY_BIT(FAMILY_SM90) | FAMILY_BIT(FAMILY_PORTABLE)};

static inline struct matrix somewhere(enum element type, int64_t rows, int64_t cols)
{
    return (struct matrix){(void *)(uintptr_t)4096, type, 1, rows, cols, 0, cols, 1};
}

static inline struct problem dense(enum element type, int64_t m, int64_t n, int64_t k)
{
    return (struct problem){.a = somewhere(type, m, k),
                            .b = somewhere(type, k, n),
                            .d = somewhere(element_default_output(type), m, n),
                            .alpha = 1};
}

static inline struct problem ragged(struct problem problem, enum ragged kind, int64_t groups)
{
    problem.ragged = kind;
    problem.sizes = somewhere(ELEMENT_INT32, 1, groups);
    return problem;
}

/* From 1 to 2^bits, with small numbers as likely as large ones. */
static inline int32_t draw(unsigned *seed, int bits)
{
    const int32_t limit = 1 << rand_r(seed) % (bits + 1);
    return 1 + rand_r(seed) % limit;
}

#endif
