/* Starts the sm90 kernels. Each function returns a cudaError_t. */
#ifndef KERNELS_SM90_KERNEL_START_H
#define KERNELS_SM90_KERNEL_START_H

#include "kernels/common/arithmetic.h"
#include "kernels/sm90/kernel/table.h"

struct CUstream_st;

/* Readies every kernel on the current device. */
int sm90_load(void);

/* How many clusters of this many blocks can run at once. */
int sm90_count_clusters(int blocks, int *count);

int sm90_start(enum arithmetic arithmetic, const struct sm90_grid *grid, int blocks,
               struct CUstream_st *stream);

/* Loads the first SM90_PANEL lines of a tensor map, whose box they are, and copies the
 * SM90_PANEL_BYTES of shared memory that they fill to `out`. */
int sm90_dump_box(const void *map, void *out, struct CUstream_st *stream);

#endif
