#include "client/blas/gemm.h"

int gemm_transpose_of(char letter)
{
    switch (letter) {
    case 'N':
    case 'n':
        return BLAS_PLAIN;
    case 'T':
    case 't':
        return BLAS_TRANSPOSED;
    case 'C':
    case 'c':
        return BLAS_CONJUGATED;
    default:
        return 0;
    }
}

static bool holds_row(int64_t ld, int64_t cols)
{
    return ld >= 1 && ld >= cols;
}

/* Of a row-major input that is rows x cols once its transpose is applied. */
static bool input_is_valid(const struct gemm_input *input, int64_t rows, int64_t cols)
{
    if (input->transpose == BLAS_PLAIN)
        return holds_row(input->ld, cols);
    return (input->transpose == BLAS_TRANSPOSED || input->transpose == BLAS_CONJUGATED) &&
           holds_row(input->ld, rows);
}

bool gemm_is_valid(const struct gemm *gemm)
{
    if (gemm->layout != BLAS_ROW_MAJOR && gemm->layout != BLAS_COLUMN_MAJOR)
        return false;
    struct gemm rows = gemm_row_major(gemm);
    return rows.m >= 0 && rows.n >= 0 && rows.k >= 0 && input_is_valid(&rows.a, rows.m, rows.k) &&
           input_is_valid(&rows.b, rows.k, rows.n) && holds_row(rows.ldc, rows.n);
}

struct gemm gemm_row_major(const struct gemm *gemm)
{
    struct gemm rows = *gemm;
    if (gemm->layout == BLAS_COLUMN_MAJOR) {
        rows.layout = BLAS_ROW_MAJOR;
        rows.m = gemm->n;
        rows.n = gemm->m;
        rows.a = gemm->b;
        rows.b = gemm->a;
    }
    return rows;
}

double gemm_flops(const struct gemm *gemm)
{
    return gemm->alpha == 0 ? 0 : 2 * (double)gemm->m * (double)gemm->n * (double)gemm->k;
}

double gemm_bytes(const struct gemm *gemm)
{
    double m = (double)gemm->m, n = (double)gemm->n, k = (double)gemm->k;
    double trips_of_c = gemm->beta == 0 ? 1 : 2;
    return (m * k + k * n + trips_of_c * m * n) * (double)gemm->element_bytes;
}
