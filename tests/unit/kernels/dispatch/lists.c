#include "tests/unit/kernels/dispatch/lists.h"

#include "tests/support/main.h"

enum {
    OPERAND_BITS = 36,
    PROBLEM_BITS = 40
};

struct kernels *kernels;

void open_kernels(int capability, bool portable)
{
    struct error error;
    mock_reset(capability);
    require(kernels_create(NULL, &(struct kernels_options){portable}, &kernels, &error) ==
                STATUS_OK,
            "%s", error.message);
}

void close_kernels(void)
{
    kernels_destroy(kernels);
    kernels = NULL;
    ck_assert_int_eq(mock.resources, 0);
}

struct problem placed(struct problem problem, int number)
{
    if (problem.ragged)
        (problem.ragged == RAGGED_M ? &problem.b : &problem.d)->groups = problem.sizes.cols;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct matrix *matrix = &problem.operands[operand];
        if (!matrix->data)
            continue;
        if (operand_traits[operand].is_factor) {
            const struct layout_rule rule = planner_layout(kernels_gpu(kernels), &problem, operand);
            *matrix = layout_repack(&rule, matrix);
        } else {
            const int64_t align_bytes = matrix->rows % 2 ? 16 : 1; /* So some have gaps. */
            *matrix = matrix_packed(matrix, matrix_is_column_major(matrix), align_bytes);
        }
        matrix->data =
            (void *)((uintptr_t)(number + 1) << PROBLEM_BITS | (uintptr_t)operand << OPERAND_BITS);
    }
    problem.summation = planner_summation(kernels_gpu(kernels), &problem);
    return problem;
}

int number_of(const struct task *task)
{
    return (int)((uintptr_t)task->b.data >> PROBLEM_BITS) - 1;
}

struct problem any_placed(unsigned *seed, int bits, int number)
{
    static const enum element types[] = {ELEMENT_BF16, ELEMENT_F16, ELEMENT_E4M3, ELEMENT_E5M2,
                                         ELEMENT_INT8, ELEMENT_F32, ELEMENT_F64};
    const enum element type = types[(size_t)rand_r(seed) % (sizeof types / sizeof *types)];
    const int32_t m = draw(seed, bits), n = draw(seed, bits);
    struct problem problem = dense(type, m, n, draw(seed, bits + 4));
    problem.tf32 = type == ELEMENT_F32 && rand_r(seed) % 2;
    if (rand_r(seed) % 2) {
        const enum ragged kind = rand_r(seed) % 2 ? RAGGED_M : RAGGED_K;
        problem = ragged(problem, kind, draw(seed, 5));
    }
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct matrix *matrix = &problem.operands[operand];
        if (matrix->data && rand_r(seed) % 3 == 0) {
            matrix->row_stride = 1;
            matrix->col_stride = matrix->rows;
        }
    }
    return placed(problem, number);
}

void enqueue(const struct problem *problems, size_t count)
{
    struct error error;
    require(kernels_multiply(kernels, problems, count, &error) == STATUS_OK, "%s", error.message);
}

void multiply(const struct problem *problems, size_t count)
{
    enqueue(problems, count);
    mock_advance(mock.grid_count);
}
