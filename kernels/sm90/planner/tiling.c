#include "kernels/sm90/planner/tiling.h"

#include <math.h>

#include "kernels/common/tile.h"
#include "kernels/sm90/planner/estimate.h"

/* A wave of the largest tiles is then about square, so it reads the least. */
enum {
    BAND_ROWS = 2560
};

static int32_t whole_steps(int32_t rows)
{
    return tile_cover(rows, TILE_ROW_STEP) * TILE_ROW_STEP;
}

int32_t sm90_most_rows(enum arithmetic arithmetic, int shape)
{
    return shape == SM90_SLIM                    ? SM90_SLIM_ROWS
           : arithmetic_is_coded(arithmetic)     ? SM90_CODED_ROWS
           : arithmetic == ARITHMETIC_SCALED_FP8 ? SM90_SCALED_ROWS
                                                 : SM90_MAX_ROWS;
}

/* Few ragged groups are four times the mean, and shorter tiles leave room for more stages. */
static int32_t useful_rows(const struct task *task)
{
    const int32_t rows = tile_min(task->m, sm90_most_rows(task->arithmetic, SM90_128));
    if (task->ragged != RAGGED_M)
        return whole_steps(rows);
    const int32_t mean = tile_min(tile_cover(task->m, task->groups), SM90_MAX_ROWS);
    return whole_steps(tile_min(rows, 4 * whole_steps(mean)));
}

static bool has_tall_groups(const struct task *task)
{
    return task->ragged != RAGGED_M || task->m / task->groups >= 2 * SM90_MAX_ROWS;
}

/* Slim blocks have no sieve, and would decode a taller group's weight several times. */
static bool are_slim(const struct task *tasks, int32_t count)
{
    for (const struct task *task = tasks; task < tasks + count; task++) {
        const int32_t rows = task->ragged == RAGGED_M ? task->m / task->groups : task->m;
        if (task->sieve.bars || rows > SM90_SLIM_ROWS >> (task->ragged == RAGGED_M))
            return false;
    }
    return arithmetic_is_coded(tasks->arithmetic);
}

/* L2 merges the requests of blocks that read one aligned line, so clusters mostly pay where lines
 * are not aligned. Otherwise they gain a little on one large product, and nothing on lists and
 * small groups. */
static bool suits(const struct gpu_model *gpu, int shape, const struct task *tasks, int32_t count)
{
    const struct sm90_cluster *cluster = &sm90_shapes[shape];
    if (arithmetic_is_coded(tasks->arithmetic) || arithmetic_is_gated(tasks->arithmetic))
        return shape == SM90_128;
    if (cluster->across + cluster->down == 0)
        return true;
    if (cluster->block_cols == SM90_WIDE_COLS)
        return count == 1 && tasks->ragged == RAGGED_NONE && element_size(tasks->a_type) == 2 &&
               !tasks->sieve.bars;
    bool gains = count == 1 && has_tall_groups(tasks);
    for (const struct task *task = tasks; task < tasks + count; task++) {
        if (cluster->down && (task->ragged == RAGGED_M || task->m <= TILE_ROW_STEP))
            return false;
        gains = gains || sm90_has_split_lines(task);
    }
    return gains && sm90_workers(gpu, shape) > 0;
}

/* Shorter wide blocks are slower than the model says, and sooner so if they share only A. */
static bool is_worthwhile(int shape, const struct sm90_estimate *estimate)
{
    const struct sm90_cluster *cluster = &sm90_shapes[shape];
    return cluster->block_cols < SM90_WIDE_COLS ||
           estimate->block_rows >= (cluster->down ? 96 : 144);
}

/* More waves even the load out, but shorter tiles use more power, so the search ends here. */
static bool is_fine_enough(const struct sm90_estimate *estimate, int32_t count)
{
    return estimate->waves > (estimate->block_rows <= SM90_MAX_ROWS / 2 ? 2 : count > 1 ? 8 : 12);
}

struct sm90_tiling sm90_choose(const struct gpu_model *gpu, const struct task *tasks, int32_t count)
{
    int32_t tallest = 0;
    for (int32_t i = 0; i < count; i++) {
        const int32_t rows = useful_rows(&tasks[i]);
        tallest = rows > tallest ? rows : tallest;
    }

    if (are_slim(tasks, count))
        return (struct sm90_tiling){SM90_SLIM, tile_min(tallest, SM90_SLIM_ROWS)};

    struct sm90_tiling best = {SM90_128, tallest};
    float best_ns = INFINITY;
    for (int shape = 0; shape < SM90_SLIM; shape++) {
        struct sm90_tiling tiling = {shape, suits(gpu, shape, tasks, count) ? tallest : 0};
        while (tiling.max_rows > 0) {
            const struct sm90_estimate estimate = sm90_estimate(gpu, tiling, tasks, count);
            if (estimate.ns < best_ns && is_worthwhile(shape, &estimate)) {
                best = tiling;
                best_ns = estimate.ns;
            }
            /* A ragged estimate knows only the mean group, and so not the best height. */
            const bool done = is_fine_enough(&estimate, count) || tasks->ragged == RAGGED_M;
            tiling.max_rows = done ? 0 : estimate.block_rows - TILE_ROW_STEP;
        }
    }
    return best;
}

void sm90_tile(struct sm90_tiling tiling, struct task *task)
{
    const struct sm90_cluster *cluster = &sm90_shapes[tiling.shape];
    const int32_t rows = whole_steps(tile_min(task->m, tiling.max_rows << cluster->down));
    task_tile(task, rows, sm90_tile_cols(cluster, task), BAND_ROWS);
}
