/* The memory that one stream's grids share. Functions that return int return a cudaError_t. */
#ifndef KERNELS_COMMON_DISPATCH_WORKSPACE_H
#define KERNELS_COMMON_DISPATCH_WORKSPACE_H

#include <cuda_runtime_api.h>

#include "kernels/common/kernel/helpers.h"
#include "proto/base/limits.h"

/* What one grid may use. */
enum {
    GRID_TASKS = 512,
    GRID_STRETCHES = 2 * (LIMIT_GROUPS + 1), /* Also bounds the offsets of listed weights. */
    GRID_SCRATCH_BYTES = 48 << 20,
};

/* What all the grids in flight may use. */
enum {
    TABLE_RING_BYTES = 8 << 20,
    TABLE_COUNT = 64,
    TABLE_ALIGN_BYTES = 128 /* Enough for tensor maps. */
};

/* The same bytes in pinned memory and on the device. */
struct table {
    uint8_t *host, *device;
    uint64_t start; /* Counted through every lap of the ring. */
    cudaEvent_t released;
};

/* Grids run one after the other, so they share one of everything. Only tables take turns, as
 * the host writes one while earlier grids run. */
struct workspace {
    struct helper_stream on;
    uint8_t *scratch;
    struct stretch *stretches;
    struct tickets *tickets;
    uint64_t device_bytes;

    uint8_t *host_ring, *device_ring;
    struct table tables[TABLE_COUNT];
    uint64_t tables_taken, tables_ended, ring_end;
};

/* `workspace` starts zeroed, and needs workspace_fini even after a failure. */
int workspace_init(struct workspace *workspace, struct helper_stream on);
void workspace_fini(struct workspace *workspace);

/* Takes a table, waiting if need be for the grids that had its bytes. Release it once all that
 * reads it is enqueued. */
int workspace_take_table(struct workspace *workspace, size_t size_bytes, struct table **table);
int workspace_release_table(struct workspace *workspace, struct table *table);

#endif
