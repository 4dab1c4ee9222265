/* The peers for dense problems: one cuBLASLt call for each, or cuBLAS's grouped call for all. */
#ifndef TESTS_BENCH_KERNELS_CUBLAS_PEERS_H
#define TESTS_BENCH_KERNELS_CUBLAS_PEERS_H

#include "tests/bench/kernels/race.h"

enum {
    CUBLAS_PEERS_MOST = 2
};

struct cublas_peers;

/* It lasts as long as the process. */
struct cublas_peers *cublas_peers_open(struct workload *workload);

/* Plans the case that the workload holds. Returns how many peers can run it, and notes in the row
 * those that cannot. */
size_t cublas_peers_load(struct cublas_peers *peers, struct contender contenders[],
                         struct row *row);

#endif
