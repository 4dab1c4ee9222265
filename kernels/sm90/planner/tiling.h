/* How the sm90 kernels cut a grid into tiles. */
#ifndef KERNELS_SM90_PLANNER_TILING_H
#define KERNELS_SM90_PLANNER_TILING_H

#include "kernels/sm90/planner/shapes.h"

/* Of one block. */
int32_t sm90_most_rows(enum arithmetic arithmetic, int shape);

/* The tiling that the cost model expects to end first. */
struct sm90_tiling sm90_choose(const struct gpu_model *gpu, const struct task *tasks,
                               int32_t count);

/* As task_tile. */
void sm90_tile(struct sm90_tiling tiling, struct task *task);

#endif
