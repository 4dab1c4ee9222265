#ifndef DAEMON_DEVICE_CPU_ACTIVATION_H
#define DAEMON_DEVICE_CPU_ACTIVATION_H

#include <math.h>

#include "proto/problem/problem.h"

/* Both forms of gelu avoid 1 + erf and 1 + tanh, which cancel for negative v. */
static inline double activation_apply(enum activation activation, double v)
{
    switch (activation) {
    case ACTIVATION_RELU:
        return v < 0 ? 0 : v;
    case ACTIVATION_GELU:
        return 0.5 * v * erfc(-v * M_SQRT1_2);
    case ACTIVATION_GELU_TANH:
        return v / (1 + exp(-M_2_SQRTPI * M_SQRT2 * v * (1 + 0.044715 * v * v)));
    case ACTIVATION_SILU:
        return v / (1 + exp(-v));
    case ACTIVATION_QUICK_GELU:
        return v / (1 + exp(-1.702 * v));
    default:
        return v;
    }
}

#endif
