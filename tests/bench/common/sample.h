/* Clocks, and figures drawn from many measurements. */
#ifndef TESTS_BENCH_COMMON_SAMPLE_H
#define TESTS_BENCH_COMMON_SAMPLE_H

#include <stddef.h>

/* Monotonic, and the same in every process. */
double now_us(void);

/* Sorts the values. A fraction of 0.5 gives the median; no values give NaN. */
double quantile(double *values, size_t count, double fraction);

#endif
