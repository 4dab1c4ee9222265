/* Where each call goes. Any thread may call these. */
#ifndef CLIENT_BLAS_ROUTE_H
#define CLIENT_BLAS_ROUTE_H

#include "client/blas/gemm.h"

/* What route_begin hands to route_end. */
struct route {
    bool claimed;   /* Calls that the next BLAS makes meanwhile are part of this one. */
    double start_s; /* 0 if it is not timed. */
};

/* Gives true if the daemon has computed the call. Otherwise the caller passes it to the next BLAS,
 * and then calls route_end. */
bool route_begin(const struct gemm *gemm, struct route *route);
void route_end(const struct gemm *gemm, const struct route *route);

#endif
