#include "kernels/task.h"

#include "kernels/layout.h"
#include "kernels/tile.h"

static struct task_view view_of(const struct matrix *matrix)
{
    return (struct task_view){matrix->data, matrix->group_stride, matrix->row_stride,
                              matrix->col_stride};
}

void task_init(struct task *task, const struct problem *problem)
{
    const int32_t k = problem->a.data ? (int32_t)problem->a.cols : 0;
    *task = (struct task){
        .a = view_of(&problem->a),
        .b = view_of(&problem->b),
        .c = view_of(&problem->c),
        .bias = view_of(&problem->bias),
        .scale_a = view_of(&problem->scale_a),
        .scale_b = view_of(&problem->scale_b),
        .carry = view_of(&problem->carry),
        .d = view_of(&problem->d),
        .alpha = problem->alpha,
        .beta = problem->beta,
        .m = (int32_t)problem->d.rows,
        .n = (int32_t)problem->d.cols,
        .k = k,
        .groups = problem->ragged == RAGGED_NONE ? 1 : (int32_t)problem->sizes.cols,
        .split_depth = k,
        .a_type = (uint8_t)problem->a.type,
        .b_type = (uint8_t)problem->b.type,
        .d_type = (uint8_t)problem->d.type,
        .bias_type = (uint8_t)problem->bias.type,
        .activation = (uint8_t)problem->activation,
        .ragged = (uint8_t)problem->ragged,
    };

    /* Kernels then add a tile's group to every operand, whatever the kind of product. */
    task->a.group_stride = task->scale_a.group_stride = task->carry.group_stride = 0;
    if (problem->ragged != RAGGED_M)
        task->b.group_stride = 0;
    if (problem->ragged != RAGGED_K)
        task->c.group_stride = task->d.group_stride = 0;
}

void task_tile(struct task *task, int32_t tile_rows, int32_t tile_cols, int32_t band_rows)
{
    task->tile_rows = tile_rows;
    task->tile_cols = tile_cols;
    task->across = tile_cover(task->n, tile_cols);
    task->band_strips = tile_cover(band_rows, tile_rows);
    if (task->ragged == RAGGED_M)
        return;
    const struct strips strips = tile_strips(task, task->m);
    task->strips = strips.count;
    task->tile_rows = strips.height;
    task->band_strips = strips.in_band;
}

static int32_t split_depth(const struct problem *problem)
{
    const int32_t k = (int32_t)problem->a.cols;
    if (problem->summation == 0 || problem->summation >= (uint32_t)k)
        return k;
    const int32_t least = tile_cover(k, MAX_SPLITS), asked = (int32_t)problem->summation;
    const int64_t steps = tile_cover(asked > least ? asked : least, SPLIT_DEPTH_STEP);
    return steps * SPLIT_DEPTH_STEP < k ? (int32_t)steps * SPLIT_DEPTH_STEP : k;
}

int32_t task_splits(const struct problem *problem)
{
    if (problem->summation == 0 || !problem->a.data || problem->ragged != RAGGED_NONE)
        return 1;
    return tile_cover((int32_t)problem->a.cols, split_depth(problem));
}

/* Rows are whole sectors, so the reduction may read past a row's last element. */
static struct matrix split_sums(const struct problem *problem)
{
    struct matrix sums = problem->d;
    sums.type = element_sum_type(problem->a.type);
    sums.groups = task_splits(problem);
    return matrix_packed(&sums, false, 32);
}

uint64_t task_split_bytes(const struct problem *problem)
{
    if (task_splits(problem) == 1)
        return 0;
    const struct matrix sums = split_sums(problem);
    return layout_bytes(&sums);
}

void task_split(struct task *task, const struct problem *problem, void *scratch,
                struct task *reduction)
{
    struct matrix sums = split_sums(problem);
    sums.data = scratch;
    task->split_depth = split_depth(problem);

    *reduction = *task;
    reduction->a = view_of(&sums);
    reduction->a_type = (uint8_t)sums.type;

    task->groups = (int32_t)sums.groups;
    task->d = view_of(&sums);
    task->d_type = (uint8_t)sums.type;
    task->c.data = task->bias.data = task->carry.data = NULL;
    task->scale_a.data = task->scale_b.data = NULL;
    task->alpha = 1;
    task->activation = ACTIVATION_NONE;
}
