/* A call's matrices as the daemon holds them: packed, in one tensor. A comes first, then B unless
 * it is the same sheet, then the bare product op(A) op(B). */
#ifndef CLIENT_BLAS_PRODUCT_CARGO_H
#define CLIENT_BLAS_PRODUCT_CARGO_H

#include "client/blas/product/sheet.h"

struct cargo {
    struct gemm gemm; /* Row-major. */
    struct span a, b, product;
};

/* For a valid call with something to multiply. */
struct cargo cargo_of(const struct gemm *gemm);

/* Fills a piece of the tensor that ends by b.end. */
void cargo_pack(const struct cargo *cargo, struct piece piece, pass_runner *run);

#endif
