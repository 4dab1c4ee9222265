/* The names that programs call sgemm and dgemm by. */
#include "client/blas/next.h"
#include "client/blas/route.h"

#define EXPORT __attribute__((visibility("default")))

/* The body of an entry: the daemon, or else the next BLAS with the arguments that follow. */
#define DISPATCH(symbol, gemm, ...)                                                                \
    do {                                                                                           \
        static struct next next = {.name = #symbol};                                               \
        struct route route;                                                                        \
        if (route_begin(gemm, &route))                                                             \
            break;                                                                                 \
        ((__typeof__(&(symbol)))next_function(&next))(__VA_ARGS__);                                \
        route_end(gemm, &route);                                                                   \
    } while (0)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.

/* Fortran passes the lengths of the two strings last. C callers leave them out, so they are never
 * read here. */
#define FORTRAN_PARAMETERS(real, integer)                                                          \
    const char *transpose_a, const char *transpose_b, const integer *m, const integer *n,          \
        const integer *k, const real *alpha, const real *a, const integer *lda, const real *b,     \
        const integer *ldb, const real *beta, real *c, const integer *ldc,                         \
        __attribute__((unused)) size_t length_a, __attribute__((unused)) size_t length_b

#define FORTRAN_ENTRY(symbol, real, integer)                                                       \
    EXPORT void symbol(FORTRAN_PARAMETERS(real, integer));                                         \
    void symbol(FORTRAN_PARAMETERS(real, integer))                                                 \
    {                                                                                              \
        struct gemm_input left = {a, *lda, gemm_transpose_of(*transpose_a)};                       \
        struct gemm_input right = {b, *ldb, gemm_transpose_of(*transpose_b)};                      \
        struct gemm gemm = {                                                                       \
            sizeof(real), BLAS_COLUMN_MAJOR, *m, *n, *k, *alpha, *beta, left, right, c, *ldc};     \
        DISPATCH(symbol, &gemm, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, \
                 ldc, 1, 1);                                                                       \
    }

#define CBLAS_PARAMETERS(real, integer)                                                            \
    int layout, int transpose_a, int transpose_b, integer m, integer n, integer k, real alpha,     \
        const real *a, integer lda, const real *b, integer ldb, real beta, real *c, integer ldc

#define CBLAS_ENTRY(symbol, real, integer)                                                         \
    EXPORT void symbol(CBLAS_PARAMETERS(real, integer));                                           \
    void symbol(CBLAS_PARAMETERS(real, integer))                                                   \
    {                                                                                              \
        struct gemm_input left = {a, lda, transpose_a}, right = {b, ldb, transpose_b};             \
        struct gemm gemm = {sizeof(real), layout, m, n, k, alpha, beta, left, right, c, ldc};      \
        DISPATCH(symbol, &gemm, layout, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb,  \
                 beta, c, ldc);                                                                    \
    }

// NOLINTEND(bugprone-macro-parentheses)

/* The system's BLAS. */
FORTRAN_ENTRY(sgemm_, float, int32_t)
FORTRAN_ENTRY(dgemm_, double, int32_t)
CBLAS_ENTRY(cblas_sgemm, float, int32_t)
CBLAS_ENTRY(cblas_dgemm, double, int32_t)

/* The OpenBLAS inside PyPI's NumPy 2. */
FORTRAN_ENTRY(scipy_sgemm_64_, float, int64_t)
FORTRAN_ENTRY(scipy_dgemm_64_, double, int64_t)
CBLAS_ENTRY(scipy_cblas_sgemm64_, float, int64_t)
CBLAS_ENTRY(scipy_cblas_dgemm64_, double, int64_t)

/* Inside its NumPy 1. */
CBLAS_ENTRY(cblas_sgemm64_, float, int64_t)
CBLAS_ENTRY(cblas_dgemm64_, double, int64_t)

/* Inside its SciPy. */
FORTRAN_ENTRY(scipy_sgemm_, float, int32_t)
FORTRAN_ENTRY(scipy_dgemm_, double, int32_t)
