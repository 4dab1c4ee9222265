#include "client/blas/product/gemm.h"

const struct gemm_traits gemm_traits[GEMM_KIND_COUNT] = {
    [SGEMM] = {"sgemm", sizeof(float), 1, false}, [DGEMM] = {"dgemm", sizeof(double), 1, false},
    [CGEMM] = {"cgemm", sizeof(float), 2, false}, [ZGEMM] = {"zgemm", sizeof(double), 2, false},
    [SSYRK] = {"ssyrk", sizeof(float), 1, true},  [DSYRK] = {"dsyrk", sizeof(double), 1, true},
};

/* Not toupper, which follows the program's locale. */
static bool is_letter(char letter, char capital)
{
    return letter == capital || letter == capital - 'A' + 'a';
}

int gemm_transpose_of(char letter)
{
    if (is_letter(letter, 'N'))
        return BLAS_PLAIN;
    if (is_letter(letter, 'T'))
        return BLAS_TRANSPOSED;
    return is_letter(letter, 'C') ? BLAS_CONJUGATED : 0;
}

int gemm_triangle_of(char letter)
{
    if (is_letter(letter, 'U'))
        return BLAS_UPPER;
    return is_letter(letter, 'L') ? BLAS_LOWER : 0;
}

int gemm_other_transpose(int transpose_a)
{
    return transpose_a == BLAS_PLAIN ? BLAS_TRANSPOSED : BLAS_PLAIN;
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
    if (gemm_traits[gemm->kind].has_triangle && gemm->triangle != BLAS_UPPER &&
        gemm->triangle != BLAS_LOWER)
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
        if (gemm->triangle)
            rows.triangle = gemm->triangle == BLAS_UPPER ? BLAS_LOWER : BLAS_UPPER;
    }
    return rows;
}

double gemm_flops(const struct gemm *gemm)
{
    const int parts = gemm_traits[gemm->kind].parts;
    const double results = (double)gemm->m * (double)gemm->n / (gemm->triangle ? 2 : 1);
    return gemm->alpha == 0 ? 0 : 2 * parts * parts * results * (double)gemm->k;
}

double gemm_bytes(const struct gemm *gemm)
{
    const struct gemm_traits *traits = &gemm_traits[gemm->kind];
    const double m = (double)gemm->m, n = (double)gemm->n, k = (double)gemm->k;
    const double elements = m * k + (gemm->triangle ? 0 : k * n) + m * n;
    return elements * traits->parts * (double)traits->real_bytes;
}
