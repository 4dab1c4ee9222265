/* A call as real products in its tensor. A complex one is four of them, on views that take every
 * other real. */
#ifndef CLIENT_BLAS_OFFLOAD_TERMS_H
#define CLIENT_BLAS_OFFLOAD_TERMS_H

#include "client/blas/product/cargo.h"
#include "gemmd.h"

enum {
    MAX_TERMS = 4
};

/* Gives how many there are. They must run in this order, as those of one tensor do. */
size_t terms_write(const struct cargo *cargo, gemmd_tensor tensor, gemmd_problem terms[MAX_TERMS]);

#endif
