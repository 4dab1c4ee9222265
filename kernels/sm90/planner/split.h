/* Whether and where the sm90 kernels split k. */
#ifndef KERNELS_SM90_PLANNER_SPLIT_H
#define KERNELS_SM90_PLANNER_SPLIT_H

#include "kernels/family.h"

/* The value for problem->summation that the cost model expects to end first, for a dense product
 * of this shape that has the GPU to itself. */
uint32_t sm90_split_depth(const struct gpu_model *gpu, const struct problem *problem,
                          struct slice_shape shape, int32_t most_splits);

#endif
