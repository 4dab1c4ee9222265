/* The planner: arithmetic on shapes and types, with no CUDA in it. No function here reads an
 * operand's `data`, except to see whether it is absent. */
#ifndef KERNELS_PLAN_H
#define KERNELS_PLAN_H

#include "kernels/layout.h"
#include "kernels/problem.h"

struct gpu_model {
    int multiprocessors;
    int quads;   /* The clusters of four blocks that fit at once, which may leave some idle. */
    bool hopper; /* The sm90 kernels run here; otherwise the portable ones take everything. */
};

/* What the kernels need of OPERAND_A or OPERAND_B. */
struct layout_rule plan_layout(const struct gpu_model *gpu, const struct problem *problem,
                               enum operand operand);

/* The value for problem->summation, from the types and m, n and k alone. It is the depth of one
 * split of k, or 0. Problems of up to 128 rows on one B get one value, so they can be stacked. */
uint32_t plan_summation(const struct gpu_model *gpu, const struct problem *problem);

/* How to cut a long problem into whole waves of about 200 µs, from the types and shape alone. A
 * dimension is cut at multiples of 128 or not at all. Ragged products keep their ragged dimension
 * and k whole. */
struct slice_shape plan_slice(const struct gpu_model *gpu, const struct problem *problem);

/* The time that the problem adds to a full launch. Called for every request, so it is cheap. */
uint64_t plan_cost_ns(const struct gpu_model *gpu, const struct problem *problem);

#endif
