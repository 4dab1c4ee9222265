/* The cases of the kernels suite, and the ratios that they must reach. */
#ifndef TESTS_BENCH_KERNELS_CASES_H
#define TESTS_BENCH_KERNELS_CASES_H

#include <stdint.h>

#include "proto/problem/element.h"
#include "tests/bench/common/report.h"

enum case_kind {
    CASE_DENSE,
    CASE_MIXED,  /* `count` unrelated problems, with m, n and k as their upper bounds. */
    CASE_RAGGED, /* A layer of `count` experts of n×k, over m rows in all. */
    CASE_WGRAD,  /* The gradient of that layer's weights. */
};

struct kernel_case {
    char name[48];
    const struct target *target;
    enum case_kind kind;
    enum element type;
    int64_t m, n, k;
    int count;
    bool tf32;
    bool a_in_columns; /* A is stored k×m, not m×k. */
    bool b_in_rows;    /* B is stored k×n, not n×k. */
    bool bias_and_gelu;
    bool adds_c;
    bool row_invariant; /* Its peer is our own product without that. */
    bool portable;      /* The Hopper kernels stay unused. */
};

enum {
    CASES_MOST = 256
};

struct case_list {
    struct kernel_case cases[CASES_MOST];
    size_t count;
};

/* Appends what the words ask for, or every fixed case if there are none. A word is a case, the
 * start of some, a target, or a shape such as f16-100x200x300. Returns the first word that is none
 * of these, or NULL. */
const char *cases_add_named(struct case_list *list, char *const words[], size_t count);

/* Appends 30 bf16 shapes, log-uniform in m, n and k. */
void cases_add_random(struct case_list *list, uint32_t seed);

/* The case's target on the card of that name. */
const struct target *case_target(const struct kernel_case *c, const char *device);

/* The rows of each of a layer's `count` experts: skewed, as routers leave them. */
void case_group_sizes(const struct kernel_case *c, int32_t sizes[]);

#endif
