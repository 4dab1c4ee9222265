/* The benchmark's own kernels: random data, a reference for results, and a hold on a stream. */
#ifndef TESTS_BENCH_KERNELS_PROBE_H
#define TESTS_BENCH_KERNELS_PROBE_H

#include <stdbool.h>
#include <stddef.h>

#include "proto/problem/matrix.h"

struct CUstream_st;

/* In device memory, zeroed before the first probe_compare. The rest describes one wrong element. */
struct probe_verdict {
    unsigned wrong;
    int product;
    int64_t row, col;
    double got, expected;
};

/* An element may be off by `rounding` of itself plus `noise` of the 2-norm of its terms. */
struct probe_check {
    struct matrix a, b, d; /* D is row-major. */
    struct matrix c, bias; /* Each is added, unless its `data` is NULL. */
    bool has_gelu;         /* The form with tanh. */
    double rounding, noise;
    int product; /* Its number in the verdict. */
    int samples;
};

/* Standard normal values, or uniform ones for int8. */
void probe_fill(struct CUstream_st *stream, void *data, enum element type, size_t count);

/* Compares D's corners and a random sample with f64 sums, and looks for NaN in all of D. */
void probe_compare(struct CUstream_st *stream, const struct probe_check *check,
                   struct probe_verdict *verdict);

/* Stalls the stream until the pinned word is `ticket`, or the time is up. */
void probe_hold(struct CUstream_st *stream, const volatile uint32_t *word, uint32_t ticket,
                double timeout_us);

#endif
