/* The cost model that ranks the tilings of a grid. */
#ifndef KERNELS_SM90_PLANNER_ESTIMATE_H
#define KERNELS_SM90_PLANNER_ESTIMATE_H

#include "kernels/sm90/planner/shapes.h"

struct sm90_estimate {
    float ns; /* Without what every tiling costs alike. */
    int64_t waves;
    int32_t block_rows; /* The most that any block gets. */
};

struct sm90_estimate sm90_estimate(const struct gpu_model *gpu, struct sm90_tiling tiling,
                                   const struct task *tasks, int32_t count);

/* Whether A's or B's 128 bytes of a stage straddle two lines of L2. */
bool sm90_has_split_lines(const struct task *task);

#endif
