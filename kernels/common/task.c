#include "kernels/common/task.h"

#include "kernels/common/tile.h"
#include "kernels/layout.h"

static struct task_view view_of(const struct matrix *matrix)
{
    return (struct task_view){matrix->data, matrix->group_stride, matrix->row_stride,
                              matrix->col_stride};
}

/* Kernels add a tile's group to every operand, whatever the kind of product. */
static struct task_view view_of_operand(const struct problem *problem, enum operand operand)
{
    struct task_view view = view_of(&problem->operands[operand]);
    view.group_stride *= problem->ragged && problem_stacks(problem, operand);
    return view;
}

void task_init(struct task *task, const struct problem *problem)
{
    const int32_t k = problem->a.data ? (int32_t)problem->a.cols : 0;
    *task = (struct task){
        .a = view_of_operand(problem, OPERAND_A),
        .b = view_of_operand(problem, OPERAND_B),
        .carry = view_of(&problem->carry),
        .d = view_of_operand(problem, OPERAND_D),
        .alpha = problem->alpha,
        .beta = problem->beta,
        .sieve = problem->sieve,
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
        .arithmetic = (uint8_t)arithmetic_of(problem),
    };
#define X(NAME, field, ...)                                                                        \
    if (problem_has_in_epilogue(problem, OPERAND_##NAME))                                          \
        task->field = view_of_operand(problem, OPERAND_##NAME);
    EPILOGUE_OPERANDS(X)
#undef X
    task->carry.group_stride = 0;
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
    task->carry.data = NULL;
#define X(NAME, field, ...) task->field.data = NULL;
    EPILOGUE_OPERANDS(X)
#undef X
    task->alpha = 1;
    task->activation = ACTIVATION_NONE;
}
