#include "kernels/common/dispatch/workspace.h"

/* One allocation holds the scratch, the tables, the stretches and the tickets, in that order. */
static const size_t stretches_bytes = GRID_STRETCHES * sizeof(struct stretch);

int workspace_init(struct workspace *workspace, struct helper_stream on)
{
    workspace->on = on;
    workspace->device_bytes =
        GRID_SCRATCH_BYTES + TABLE_RING_BYTES + stretches_bytes + sizeof *workspace->tickets;
    cudaError_t result = cudaMalloc((void **)&workspace->scratch, workspace->device_bytes);
    if (result == cudaSuccess)
        result = cudaMallocHost((void **)&workspace->host_ring, TABLE_RING_BYTES);
    if (result != cudaSuccess)
        return (int)result;

    workspace->device_ring = workspace->scratch + GRID_SCRATCH_BYTES;
    workspace->stretches = (struct stretch *)(workspace->device_ring + TABLE_RING_BYTES);
    workspace->tickets = (struct tickets *)(workspace->stretches + GRID_STRETCHES);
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
        (start + size_bytes + TABLE_ALIGN_BYTES - 1) / TABLE_ALIGN_BYTES * TABLE_ALIGN_BYTES;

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
