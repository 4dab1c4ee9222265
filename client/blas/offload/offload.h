/* Products in the daemon. Any thread may call these. After a failure they fail for a while, without
 * trying. */
#ifndef CLIENT_BLAS_OFFLOAD_OFFLOAD_H
#define CLIENT_BLAS_OFFLOAD_OFFLOAD_H

#include "client/blas/product/rule.h"
#include "client/blas/program/tally.h"

/* Connects, if need be. */
enum reach offload_find_reach(void);

/* For a valid call with something to multiply. Unless it is offloaded, the local BLAS can still
 * compute it. */
enum outcome offload_run(const struct gemm *gemm);

#endif
