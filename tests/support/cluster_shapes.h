/* For each of sm90_shapes but the slim one, a product to which the planner gives it, provided that
 * the operands have the strides of the daemon's own copies. */
#ifndef TESTS_SUPPORT_CLUSTER_SHAPES_H
#define TESTS_SUPPORT_CLUSTER_SHAPES_H

#include <stdint.h>

static const struct cluster_shape {
    int64_t m, n, k_bytes;
} cluster_shapes[] = {
    {20, 9000, 200},  {20, 200, 200},    {20, 9000, 2000}, {3000, 200, 1000}, {380, 3400, 8000},
    {70, 4700, 1000}, {260, 9000, 4000}, {500, 9000, 200}, {170, 9000, 1000},
};

#endif
