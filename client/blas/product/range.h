/* The daemon cannot raise a floating-point exception in its caller. So a product that might raise
 * one is left to the local BLAS. */
#ifndef CLIENT_BLAS_PRODUCT_RANGE_H
#define CLIENT_BLAS_PRODUCT_RANGE_H

#include "client/blas/product/gemm.h"
#include "client/blas/product/pass.h"

/* Whether no order of summation can overflow, underflow or be invalid. It reads every element that
 * a valid row-major call does. */
bool range_is_safe(const struct gemm *gemm, pass_runner *run);

#endif
