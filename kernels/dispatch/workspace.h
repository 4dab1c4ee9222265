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
    TABLE_BYTES = LAUNCH_TASKS * (sizeof(struct sm90_task) + (size_t)3 * SM90_MAP_BYTES) +
                  (LAUNCH_SEGMENTS + SM90_MAP_BYTES) * sizeof(int64_t) / 256 * 256,
    TABLE_COUNT = 16
};

/* The host writes a table while earlier launches run, so tables take turns. */
struct table {
    uint8_t *host, *device;
    cudaEvent_t released;
};

/* Launches run one after the other, so one of everything else is enough. */
struct workspace {
    struct helper_stream on;
    uint8_t *scratch;
    struct segment *segments;
    struct sm90_tickets *tickets;
    struct table tables[TABLE_COUNT];
    int next_table;
    uint64_t device_bytes;
};

/* `workspace` starts zeroed, and needs workspace_fini even after a failure. */
int workspace_init(struct workspace *workspace, struct helper_stream on);
void workspace_fini(struct workspace *workspace);

/* Takes the next table, waiting for the launch that had it last. Release it once all that reads it
 * is enqueued. */
int workspace_take_table(struct workspace *workspace, struct table **table);
int workspace_release_table(struct workspace *workspace, struct table *table);

#endif
