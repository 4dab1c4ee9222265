/* Whether and where the sm90 kernels split k. Plain C. */
#ifndef KERNELS_SM90_SPLIT_H
#define KERNELS_SM90_SPLIT_H

#include "kernels/plan.h"

/* The value for problem->summation that the cost model expects to end first, for a dense product
 * of this shape that has the GPU to itself. */
uint32_t sm90_split_depth(const struct gpu_model *gpu, enum element type, struct slice_shape shape,
                          int32_t most_splits);

#endif
