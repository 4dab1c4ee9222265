#include "kernels/sm90/planner/shapes.h"

const struct sm90_cluster sm90_shapes[SM90_SHAPE_COUNT] = {
    [SM90_128] = {.block_cols = SM90_BLOCK_COLS},
    [SM90_64] = {.block_cols = SM90_PANEL},
    [SM90_128_1X2] = {.block_cols = SM90_BLOCK_COLS, .across = 1},
    [SM90_128_2X1] = {.block_cols = SM90_BLOCK_COLS, .down = 1},
    [SM90_128_4X1] = {.block_cols = SM90_BLOCK_COLS, .down = 2},
    [SM90_64_1X4] = {.block_cols = SM90_PANEL, .across = 2},
    [SM90_128_1X4] = {.block_cols = SM90_BLOCK_COLS, .across = 2},
    [SM90_192_1X2] = {.block_cols = SM90_WIDE_COLS, .across = 1},
    [SM90_192_2X1] = {.block_cols = SM90_WIDE_COLS, .down = 1},
    [SM90_SLIM] = {.block_cols = SM90_BLOCK_COLS, .is_slim = true},
};

int32_t sm90_workers(const struct gpu_model *gpu, int shape)
{
    const int32_t shift = sm90_shapes[shape].across + sm90_shapes[shape].down;
    if (sm90_shapes[shape].is_slim)
        return 2 * gpu->multiprocessors;
    return 1 << shift == SM90_MAX_CLUSTER ? gpu->quads : gpu->multiprocessors >> shift;
}
