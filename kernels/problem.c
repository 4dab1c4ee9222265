#include "kernels/problem.h"

static void narrow(struct matrix *matrix, int64_t row, int64_t col, int64_t rows, int64_t cols)
{
    if (matrix->type)
        *matrix = matrix_window(matrix, row, col, rows, cols);
}

void problem_narrow(struct problem *problem, int64_t row, int64_t col, int64_t rows, int64_t cols)
{
    narrow(&problem->a, row, 0, rows, problem->a.cols);
    narrow(&problem->b, 0, col, problem->b.rows, cols);
    narrow(&problem->c, row, col, rows, cols);
    narrow(&problem->d, row, col, rows, cols);
    narrow(&problem->carry, row, col, rows, cols);
    narrow(&problem->bias, 0, col, 1, cols);
    narrow(&problem->scale_a, row, 0, rows, 1);
    narrow(&problem->scale_b, 0, col, 1, cols);
}

void problem_narrow_depth(struct problem *problem, int64_t start, int64_t depth)
{
    narrow(&problem->a, 0, start, problem->a.rows, depth);
    narrow(&problem->b, start, 0, depth, problem->b.cols);
}
