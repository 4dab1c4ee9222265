/* One call of a routine that is served, whichever interface it came through. */
#ifndef CLIENT_BLAS_PRODUCT_GEMM_H
#define CLIENT_BLAS_PRODUCT_GEMM_H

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
enum {
    BLAS_UPPER = 121,
    BLAS_LOWER = 122
};

enum gemm_kind {
    SGEMM,
    DGEMM,
    CGEMM,
    ZGEMM,
    SSYRK,
    DSYRK,
    GEMM_KIND_COUNT
};

extern const struct gemm_traits {
    const char *name;
    size_t real_bytes;
    int parts; /* The reals in an element. */
    bool has_triangle;
} gemm_traits[GEMM_KIND_COUNT];

struct gemm_input {
    const void *data;
    int64_t ld;
    int transpose;
};

/* C = alpha * op(A) * op(B) + beta * C, with the caller's arguments as they came. In a syrk, B is
 * A's transpose, and only one triangle of C is read and written. */
struct gemm {
    enum gemm_kind kind;
    int layout;
    int64_t m, n, k;
    double _Complex alpha, beta;
    struct gemm_input a, b;
    void *c;
    int64_t ldc;
    int triangle; /* 0 but in a syrk. */
};

/* Fortran's letters as CBLAS's values, or 0. */
int gemm_transpose_of(char letter);
int gemm_triangle_of(char letter);

/* That of a syrk's B. */
int gemm_other_transpose(int transpose_a);

/* Whether the reference BLAS would accept it. The functions below take only such a call. */
bool gemm_is_valid(const struct gemm *gemm);

/* The same call in row-major form: a column-major C is the row-major product op(B)' op(A)'. */
struct gemm gemm_row_major(const struct gemm *gemm);

/* Those of the local BLAS; 0 when A and B are not read. */
double gemm_flops(const struct gemm *gemm);

/* What would travel to the daemon and back. */
double gemm_bytes(const struct gemm *gemm);

#endif
