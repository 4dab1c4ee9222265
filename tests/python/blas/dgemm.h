#ifndef TESTS_PYTHON_BLAS_DGEMM_H
#define TESTS_PYTHON_BLAS_DGEMM_H

#define DGEMM_PARAMETERS                                                                           \
    const char *transpose_a, const char *transpose_b, const int *m, const int *n, const int *k,    \
        const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,     \
        const double *beta, double *c, const int *ldc

void dgemm_(DGEMM_PARAMETERS);

/* The product of two numbers, by a function like dgemm_. */
static inline double multiply(void (*dgemm)(DGEMM_PARAMETERS), double a, double b)
{
    const int one = 1;
    const double alpha = 1, beta = 0;
    double c = 0;
    dgemm("N", "N", &one, &one, &one, &alpha, &a, &one, &b, &one, &beta, &c, &one);
    return c;
}

#endif
