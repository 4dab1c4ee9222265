/* The planner: arithmetic on shapes and types, with no CUDA in it. No function here reads an
 * operand's `data`, except to see whether it is absent. */
#ifndef KERNELS_PLANNER_H
#define KERNELS_PLANNER_H

#include "kernels/family.h"

/* What the kernels need of OPERAND_A or OPERAND_B. */
struct layout_rule planner_layout(const struct gpu_model *gpu, const struct problem *problem,
                                  enum operand operand);

/* Whether the kernels take this problem, which has a gate, with the bits that its parts would give.
 * The answer is the same for any m. */
bool planner_gates(const struct gpu_model *gpu, const struct problem *problem);

/* The value for problem->summation, from the types and m, n and k alone. It is the depth of one
 * split of k, or 0. Problems of up to 128 rows on one B get one value, so they can be stacked.
 * A row-invariant one is never split. */
uint32_t planner_summation(const struct gpu_model *gpu, const struct problem *problem);

/* How to cut a long problem into whole waves of about 200 µs, from the types and shape alone. A
 * dimension is cut at multiples of 128 or not at all. A ragged dimension is cut only
 * `by_groups`. */
struct slice_shape planner_slice(const struct gpu_model *gpu, const struct problem *problem);

/* The time that the problem adds to a full grid. Called for every request, so it is cheap. */
uint64_t planner_cost_ns(const struct gpu_model *gpu, const struct problem *problem);

#endif
