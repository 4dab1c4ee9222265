/* The memory that one stream's launches share. Functions that return int return a cudaError_t. */
#ifndef KERNELS_DISPATCH_WORKSPACE_H
#define KERNELS_DISPATCH_WORKSPACE_H

#include <cuda_runtime_api.h>

#include "kernels/common/helpers.h"
#include "kernels/sm90/table.h"
#include "proto/limits.h"

/* What one launch may use. */
enum {
    LAUNCH_TASKS = 512,
    LAUNCH_SEGMENTS = 2 * (LIMIT_GROUPS + 1), /* Also bounds the offsets of listed weights. */
    LAUNCH_SCRATCH_BYTES = 48 << 20,
};

/* What all the launches in flight may use. */
enum {
    TABLE_RING_BYTES = 8 << 20,
    TABLE_COUNT = 64
};

/* The same bytes in pinned memory and on the device, aligned for tensor maps. */
struct table {
    uint8_t *host, *device;
    uint64_t start; /* Counted through every lap of the ring. */
    cudaEvent_t released;
};

/* Launches run one after the other, so they share one of everything. Only tables take turns, as
 * the host writes one while earlier launches run. */
struct workspace {
    struct helper_stream on;
    uint8_t *scratch;
    struct segment *segments;
    struct sm90_tickets *tickets;
    uint64_t device_bytes;

    uint8_t *host_ring, *device_ring;
    struct table tables[TABLE_COUNT];
    uint64_t tables_taken, tables_ended, ring_end;
};

/* `workspace` starts zeroed, and needs workspace_fini even after a failure. */
int workspace_init(struct workspace *workspace, struct helper_stream on);
void workspace_fini(struct workspace *workspace);

/* Takes a table, waiting if need be for the launches that had its bytes. Release it once all that
 * reads it is enqueued. */
int workspace_take_table(struct workspace *workspace, size_t size_bytes, struct table **table);
int workspace_release_table(struct workspace *workspace, struct table *table);

#endif
