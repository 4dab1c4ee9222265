#include "proto/problem/pass.h"

enum {
    BY_ROW = 1,
    BY_COL = 2,
    BY_BOTH = BY_ROW | BY_COL
};

/* The axes of `to` that each operand follows. */
static const uint8_t axes[][PASS_OPERAND_COUNT] = {
    [PASS_GATHER] = {[PASS_TO] = BY_BOTH, [PASS_FROM] = BY_COL, [PASS_INDICES] = BY_ROW},
    [PASS_GATE] = {[PASS_TO] = BY_BOTH, [PASS_FROM] = BY_BOTH, [PASS_FACTORS] = BY_BOTH},
    [PASS_COMBINE] = {[PASS_TO] = BY_BOTH,
                      [PASS_FROM] = BY_COL,
                      [PASS_INDICES] = BY_ROW,
                      [PASS_FACTORS] = BY_ROW},
    [PASS_SELECT] = {[PASS_TO] = BY_ROW, [PASS_FROM] = BY_ROW, [PASS_INDICES] = BY_ROW},
};

void pass_narrow(struct pass *pass, int64_t row, int64_t col, int64_t rows, int64_t cols)
{
    for (enum pass_operand operand = 0; operand < PASS_OPERAND_COUNT; operand++) {
        struct matrix *matrix = &pass->operands[operand];
        if (axes[pass->kind][operand] & BY_ROW)
            *matrix = matrix_window(matrix, row, 0, rows, matrix->cols);
        if (axes[pass->kind][operand] & BY_COL)
            *matrix = matrix_window(matrix, 0, col, matrix->rows, cols);
    }
    sieve_narrow(&pass->sieve, row, 0);
}

uint64_t pass_element_bytes(const struct pass *pass)
{
    const uint64_t reads = pass->kind == PASS_GATE ? 2 : (uint64_t)pass->indices.cols;
    return element_size(pass->to.type) + reads * element_size(pass->from.type);
}
