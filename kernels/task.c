#include "kernels/task.h"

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
