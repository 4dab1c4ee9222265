/* The peer for ragged products: CUTLASS, through PyTorch in a process that runs grouped_mm.py. */
#ifndef TESTS_BENCH_KERNELS_TORCH_PEER_H
#define TESTS_BENCH_KERNELS_TORCH_PEER_H

#include "tests/bench/common/process.h"
#include "tests/bench/kernels/race.h"

/* Returns at once, while the script imports PyTorch. Stop it with child_stop. */
struct child torch_peer_start(void);

/* Has the script make and check its own copy of the workload's case. Returns how many peers can
 * run it, 1 or 0, and in the second event notes why in the row. */
size_t torch_peer_load(struct child *script, const struct workload *workload,
                       struct contender *contender, struct row *row);

#endif
