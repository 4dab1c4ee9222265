/* A BLAS whose every product is MARK, which shows who computed it. */
#include "tests/python/blas/dgemm.h"

void dgemm_(DGEMM_PARAMETERS)
{
    *c = MARK;
}
