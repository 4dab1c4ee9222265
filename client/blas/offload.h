/* The process's connection to the daemon, and products over it. Any thread may call these. */
#ifndef CLIENT_BLAS_OFFLOAD_H
#define CLIENT_BLAS_OFFLOAD_H

#include "client/blas/gemm.h"

enum offload_device {
    OFFLOAD_NONE,
    OFFLOAD_CPU,
    OFFLOAD_GPU
};

/* Connects if need be. After a failure it gives OFFLOAD_NONE for a while, without trying. */
enum offload_device offload_connect(void);

/* Computes a valid call, once offload_connect has found a device. On failure C is untouched. */
bool offload_run(const struct gemm *gemm);

/* For the child of a fork. */
void offload_after_fork(void);

#endif
