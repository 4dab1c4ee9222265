/* One sgemm or dgemm call, whichever interface it came through. */
#ifndef CLIENT_BLAS_GEMM_H
#define CLIENT_BLAS_GEMM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The values of CBLAS's enums. */
enum {
    BLAS_ROW_MAJOR = 101,
    BLAS_COLUMN_MAJOR = 102
};
enum {
    BLAS_PLAIN = 111,
    BLAS_TRANSPOSED = 112,
    BLAS_CONJUGATED = 113
};

struct gemm_input {
    const void *data;
    int64_t ld;
    int transpose;
};

/* C = alpha * op(A) * op(B) + beta * C, with the caller's arguments as they came. */
struct gemm {
    size_t element_bytes;
    int layout;
    int64_t m, n, k;
    double alpha, beta;
    struct gemm_input a, b;
    void *c;
    int64_t ldc;
};

/* Fortran's letter as CBLAS's value, or 0. */
int gemm_transpose_of(char letter);

/* Whether the reference BLAS would accept it. The functions below take only such a call. */
bool gemm_is_valid(const struct gemm *gemm);

/* The same call in row-major form: a column-major C is the row-major product op(B)' op(A)'. */
struct gemm gemm_row_major(const struct gemm *gemm);

/* 0 when A and B are not read. */
double gemm_flops(const struct gemm *gemm);

/* What would travel to the daemon and back. */
double gemm_bytes(const struct gemm *gemm);

#endif
