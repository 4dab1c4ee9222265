/* Checks every element of a result against plain loops in f64, which share no code with a device.
 * The bounds are those of docs/numerics.md. Sums of small whole numbers must be exact. */
#ifndef TESTS_SUPPORT_REFERENCE_H
#define TESTS_SUPPORT_REFERENCE_H

#include "proto/problem/problem.h"

/* `problem` is in host memory, with C as it was before, and with neither carry nor b_offsets. When
 * D is wrong, `error` names the first bad element. */
bool reference_check(const struct problem *problem, struct error *error);

#endif
