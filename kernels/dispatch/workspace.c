#include "kernels/dispatch/workspace.h"

/* One allocation holds the scratch, the tables, the segments and the tickets, in that order. */
static const size_t segments_bytes = LAUNCH_SEGMENTS * sizeof(struct segment);

_Static_assert(LAUNCH_TASKS *(sizeof(struct sm90_task) + (size_t)3 * SM90_MAP_BYTES) +
                       LAUNCH_SEGMENTS * sizeof(int64_t) <
                   TABLE_RING_BYTES / 4,
               "the ring holds several of the largest tables");

int workspace_init(struct workspace *workspace, struct helper_stream on)
{
    workspace->on = on;
    workspace->device_bytes =
        LAUNCH_SCRATCH_BYTES + TABLE_RING_BYTES + segments_bytes + sizeof *workspace->tickets;
    cudaError_t result = cudaMalloc((void **)&workspace->scratch, workspace->device_bytes);
    if (result == cudaSuccess)
        result = cudaMallocHost((void **)&workspace->host_ring, TABLE_RING_BYTES);
    if (result != cudaSuccess)
        return (int)result;

    workspace->device_ring = workspace->scratch + LAUNCH_SCRATCH_BYTES;
    workspace->segments = (struct segment *)(workspace->device_ring + TABLE_RING_BYTES);
    workspace->tickets = (struct sm90_tickets *)(workspace->segments + LAUNCH_SEGMENTS);
    result = cudaMemsetAsync(workspace->tickets, 0, sizeof *workspace->tickets, on.stream);
    for (size_t i = 0; i < TABLE_COUNT && result == cudaSuccess; i++)
        result = cudaEventCreateWithFlags(&workspace->tables[i].released, cudaEventDisableTiming);
    return (int)result;
}

void workspace_fini(struct workspace *workspace)
{
    cudaFree(workspace->scratch); /* It waits for the device. */
    cudaFreeHost(workspace->host_ring);
    for (int i = 0; i < TABLE_COUNT; i++)
        if (workspace->tables[i].released)
            cudaEventDestroy(workspace->tables[i].released);
}

int workspace_take_table(struct workspace *workspace, size_t size_bytes, struct table **table)
{
    uint64_t start = workspace->ring_end;
    if (start % TABLE_RING_BYTES + size_bytes > TABLE_RING_BYTES)
        start += TABLE_RING_BYTES - start % TABLE_RING_BYTES;
    const uint64_t end =
        (start + size_bytes + SM90_MAP_BYTES - 1) / SM90_MAP_BYTES * SM90_MAP_BYTES;

    for (; workspace->tables_ended < workspace->tables_taken; workspace->tables_ended++) {
        const struct table *oldest = &workspace->tables[workspace->tables_ended % TABLE_COUNT];
        if (workspace->tables_taken - workspace->tables_ended < TABLE_COUNT &&
            end - oldest->start <= TABLE_RING_BYTES)
            break;
        const cudaError_t result = cudaEventSynchronize(oldest->released);
        if (result != cudaSuccess)
            return (int)result;
    }

    workspace->ring_end = end;
    *table = &workspace->tables[workspace->tables_taken++ % TABLE_COUNT];
    (*table)->start = start;
    (*table)->host = workspace->host_ring + start % TABLE_RING_BYTES;
    (*table)->device = workspace->device_ring + start % TABLE_RING_BYTES;
    return cudaSuccess;
}

int workspace_release_table(struct workspace *workspace, struct table *table)
{
    return (int)cudaEventRecord(table->released, workspace->on.stream);
}
