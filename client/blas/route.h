/* Where each call goes. Any thread may call these, and they leave its state as it was. */
#ifndef CLIENT_BLAS_ROUTE_H
#define CLIENT_BLAS_ROUTE_H

#include "client/blas/product/rule.h"

/* What route_begin hands to route_end. */
struct route {
    uint64_t start_ns; /* 0 if it is not timed. */
    enum side side;    /* Whose time it is. */
};

/* Gives true if the daemon has computed the call. Otherwise the caller passes it to the local BLAS,
 * and then calls route_end. */
bool route_begin(const struct gemm *gemm, struct route *route);
void route_end(const struct gemm *gemm, const struct route *route);

#endif
