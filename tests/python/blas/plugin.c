/* A library that uses a BLAS. */
#include "tests/python/blas/dgemm.h"

#ifdef IN_CONSTRUCTOR
double early;

__attribute__((constructor)) static void multiply_early(void)
{
    early = multiply(dgemm_, 2, 3);
}
#endif

#ifdef BY_POINTER
void (*pointer)(DGEMM_PARAMETERS) = dgemm_;
#define dgemm_ pointer
#endif

/* With optimisation this is a jump, which leaves no return address. */
void pass_on(DGEMM_PARAMETERS)
{
    dgemm_(transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
