#include "proto/problem/problem.h"

#include <stddef.h>
#include <sys/param.h>

static void narrow(struct matrix *matrix, const struct operand_traits *traits, enum axis axis,
                   int64_t start, int64_t length)
{
    if (matrix->type && traits->rows == axis)
        *matrix = matrix_window(matrix, start, 0, length, matrix->cols);
    else if (matrix->type && traits->cols == axis)
        *matrix = matrix_window(matrix, 0, start, matrix->rows, length);
}

/* They follow the axes of A and B, in blocks but for A's rows. */
static void narrow_block_scales(struct problem *problem, enum axis axis, int64_t start,
                                int64_t length)
{
    const int64_t side = axis == AXIS_M ? 1 : SCALE_BLOCK, count = howmany(length, side);
    narrow(&problem->scale_a, &operand_traits[OPERAND_A], axis, start / side, count);
    narrow(&problem->scale_b, &operand_traits[OPERAND_B], axis, start / side, count);
}

void problem_narrow(struct problem *problem, enum axis axis, int64_t start, int64_t length)
{
    void *const first_of_a = problem->a.data;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        if (!problem_is_block_scale(problem, operand))
            narrow(&problem->operands[operand], &operand_traits[operand], axis, start, length);
    if (problem->has_block_scales)
        narrow_block_scales(problem, axis, start, length);
    narrow(&problem->carry, &operand_traits[OPERAND_D], axis, start, length);
    sieve_narrow(&problem->sieve, axis == AXIS_M ? start : 0, axis == AXIS_N ? start : 0);
    if (problem->gate.a_rows && axis == AXIS_M) {
        problem->a.data = first_of_a;
        problem->gate.a_rows += start;
    }
}

int64_t problem_group_size(const struct problem *problem, int64_t group)
{
    const void *data = matrix_window(&problem->sizes, 0, group, 1, 1).data;
    return problem->sizes.type == ELEMENT_INT32 ? *(const int32_t *)data : *(const int64_t *)data;
}

bool problem_stacks(const struct problem *problem, enum operand operand)
{
    const enum stacking stacking = operand_traits[operand].stacking;
    return problem->ragged &&
           (stacking == STACKS_IF_GIVEN ||
            stacking == (problem->ragged == RAGGED_M ? STACKS_IN_RAGGED_M : STACKS_IN_RAGGED_K));
}

void problem_narrow_groups(struct problem *problem, int64_t first, int64_t count)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct matrix *matrix = &problem->operands[operand];
        if (!matrix->type || !problem_stacks(problem, operand))
            continue;
        if (operand == OPERAND_B && problem->b_offsets)
            problem->b_offsets += first;
        else
            matrix->data = matrix_group(matrix, first).data;
        matrix->groups = count;
    }
    if (problem->gate.b_offsets)
        problem->gate.b_offsets += first;
    problem_narrow(problem, AXIS_GROUPS, first, count);
}

struct problem problem_of_gate(const struct problem *problem)
{
    struct problem other = *problem;
    other.b.data = (char *)other.b.data + problem->gate.b_shift_bytes;
    if (other.bias.data)
        other.bias.data = (char *)other.bias.data + problem->gate.bias_shift_bytes;
    other.b_offsets = problem->gate.b_offsets;
    other.b_coding = problem->gate.b_coding;
    return other;
}

bool problem_is_plain(const struct problem *problem)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        if (problem_has_in_epilogue(problem, operand) && problem->operands[operand].data)
            return false;
    return problem->alpha == 1 && problem->activation == ACTIVATION_NONE;
}

void problem_drop_term(struct problem *problem)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        if (operand_traits[operand].use == USED_WITH_TERM)
            problem->operands[operand].data = NULL;
}

void problem_drop_epilogue(struct problem *problem)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        if (problem_has_in_epilogue(problem, operand))
            problem->operands[operand] = (struct matrix){0};
    problem->alpha = 1;
    problem->beta = 0;
    problem->activation = ACTIVATION_NONE;
    problem->gate = (struct gate){0};
    problem->sieve = (struct sieve){0};
}

void problem_take_group(struct problem *problem, int64_t group, int64_t start, int64_t size)
{
    problem_narrow_groups(problem, group, 1);
    problem_narrow(problem, problem_ragged_axis(problem), start, size);
    if (problem->b_offsets && problem->b.data) {
        const int64_t size_bytes = (int64_t)element_size(problem->b.type);
        problem->b.data = (char *)problem->b.data + *problem->b_offsets * size_bytes;
        if (problem->gate.b_offsets)
            problem->gate.b_shift_bytes +=
                (*problem->gate.b_offsets - *problem->b_offsets) * size_bytes;
    }
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        problem->operands[operand].group_stride = 0;
    if (problem->a.cols == 0)
        problem_drop_term(problem);
    problem->ragged = RAGGED_NONE;
    problem->sizes = (struct matrix){0};
    problem->b_offsets = problem->gate.b_offsets = NULL;
    problem->lead = 0;
}
