/* The signatures of the routines. For each interface there are its PARAMETERS; the same as
 * ARGUMENTS; what a call has after those, HIDDEN; and the FIELDS of a struct gemm after `kind`.
 *
 * Fortran passes the lengths of its two strings last, and C callers leave them out. So an entry
 * must not declare them: the compiler would be free to write where they lie on the caller's stack.
 */
#ifndef CLIENT_BLAS_INTERFACES_H
#define CLIENT_BLAS_INTERFACES_H

#include "client/blas/product/gemm.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
// clang-format off

#define FORTRAN_GEMM_PARAMETERS(number, integer) \
    const char *transpose_a, const char *transpose_b, const integer *m, const integer *n, \
    const integer *k, const number *alpha, const number *a, const integer *lda, const number *b, \
    const integer *ldb, const number *beta, number *c, const integer *ldc
#define FORTRAN_GEMM_ARGUMENTS \
    transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc
#define FORTRAN_GEMM_HIDDEN(length) , length, length
#define FORTRAN_GEMM_FIELDS \
    BLAS_COLUMN_MAJOR, *m, *n, *k, *alpha, *beta, {a, *lda, gemm_transpose_of(*transpose_a)}, \
    {b, *ldb, gemm_transpose_of(*transpose_b)}, c, *ldc, 0

#define FORTRAN_SYRK_PARAMETERS(number, integer) \
    const char *triangle, const char *transpose, const integer *n, const integer *k, \
    const number *alpha, const number *a, const integer *lda, const number *beta, number *c, \
    const integer *ldc
#define FORTRAN_SYRK_ARGUMENTS triangle, transpose, n, k, alpha, a, lda, beta, c, ldc
#define FORTRAN_SYRK_HIDDEN(length) , length, length
#define FORTRAN_SYRK_FIELDS \
    BLAS_COLUMN_MAJOR, *n, *n, *k, *alpha, *beta, {a, *lda, gemm_transpose_of(*transpose)}, \
    {a, *lda, gemm_other_transpose(gemm_transpose_of(*transpose))}, c, *ldc, \
    gemm_triangle_of(*triangle)

#define CBLAS_GEMM_PARAMETERS(number, integer) \
    int layout, int transpose_a, int transpose_b, integer m, integer n, integer k, number alpha, \
    const number *a, integer lda, const number *b, integer ldb, number beta, number *c, integer ldc
#define CBLAS_GEMM_ARGUMENTS \
    layout, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc
#define CBLAS_GEMM_HIDDEN(length)
#define CBLAS_GEMM_FIELDS \
    layout, m, n, k, alpha, beta, {a, lda, transpose_a}, {b, ldb, transpose_b}, c, ldc, 0

#define CBLAS_COMPLEX_GEMM_PARAMETERS(number, integer) \
    int layout, int transpose_a, int transpose_b, integer m, integer n, integer k, \
    const number *alpha, const number *a, integer lda, const number *b, integer ldb, \
    const number *beta, number *c, integer ldc
#define CBLAS_COMPLEX_GEMM_ARGUMENTS CBLAS_GEMM_ARGUMENTS
#define CBLAS_COMPLEX_GEMM_HIDDEN(length)
#define CBLAS_COMPLEX_GEMM_FIELDS \
    layout, m, n, k, *alpha, *beta, {a, lda, transpose_a}, {b, ldb, transpose_b}, c, ldc, 0

#define CBLAS_SYRK_PARAMETERS(number, integer) \
    int layout, int triangle, int transpose, integer n, integer k, number alpha, const number *a, \
    integer lda, number beta, number *c, integer ldc
#define CBLAS_SYRK_ARGUMENTS layout, triangle, transpose, n, k, alpha, a, lda, beta, c, ldc
#define CBLAS_SYRK_HIDDEN(length)
#define CBLAS_SYRK_FIELDS \
    layout, n, n, k, alpha, beta, {a, lda, transpose}, {a, lda, gemm_other_transpose(transpose)}, \
    c, ldc, triangle

// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

#endif
