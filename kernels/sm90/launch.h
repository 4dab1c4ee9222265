/* Starts the sm90 kernels. Each function returns a cudaError_t. */
#ifndef KERNELS_SM90_LAUNCH_H
#define KERNELS_SM90_LAUNCH_H

#include "kernels/sm90/table.h"
#include "kernels/sm90/tiling.h"

struct CUstream_st;

/* Readies every kernel on the current device. */
int sm90_load(void);

/* How many clusters of this many blocks can run at once. */
int sm90_count_clusters(int blocks, int *count);

int sm90_start(enum sm90_input input, const struct sm90_launch *launch, int blocks,
               struct CUstream_st *stream);

/* Loads the first SM90_PANEL lines of a tensor map, whose box they are, and copies the
 * SM90_PANEL_BYTES of shared memory that they fill to `out`. */
int sm90_dump_box(const void *map, void *out, struct CUstream_st *stream);

#endif
