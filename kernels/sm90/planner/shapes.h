/* The shapes of cluster that a tile can take. */
#ifndef KERNELS_SM90_PLANNER_SHAPES_H
#define KERNELS_SM90_PLANNER_SHAPES_H

#include "kernels/family.h"
#include "kernels/sm90/kernel/table.h"

/* A block's columns, then the blocks down and across a cluster. */
enum sm90_shape {
    SM90_128,
    SM90_64,
    SM90_128_1X2,
    SM90_128_2X1,
    SM90_128_4X1,
    SM90_64_1X4,
    SM90_128_1X4,
    SM90_192_1X2,
    SM90_192_2X1,
    SM90_SLIM,
    SM90_SHAPE_COUNT
};

extern const struct sm90_cluster sm90_shapes[SM90_SHAPE_COUNT];

/* One choice serves a whole grid. */
struct sm90_tiling {
    int shape;
    int32_t max_rows; /* Of one block. */
};

/* Half of a gated block's columns are the gate's. */
static inline int32_t sm90_tile_cols(const struct sm90_cluster *cluster, const struct task *task)
{
    return cluster->block_cols << cluster->across >> arithmetic_is_gated(task->arithmetic);
}

/* How many tiles are computed at once. */
int32_t sm90_workers(const struct gpu_model *gpu, int shape);

#endif
