#include "kernels/dispatch/workspace.h"

/* One allocation holds the scratch, the tables, the segments and the tickets, in that order. */
static const size_t tables_bytes = (size_t)TABLE_COUNT * TABLE_BYTES;
static const size_t segments_bytes = LAUNCH_SEGMENTS * sizeof(struct segment);

_Static_assert(TABLE_BYTES % SM90_MAP_BYTES == 0, "every table can hold tensor maps");

int workspace_init(struct workspace *workspace, struct helper_stream on)
{
    workspace->on = on;
    workspace->device_bytes =
        LAUNCH_SCRATCH_BYTES + tables_bytes + segments_bytes + sizeof *workspace->tickets;
    cudaError_t result = cudaMalloc((void **)&workspace->scratch, workspace->device_bytes);
    if (result == cudaSuccess)
        result = cudaMallocHost((void **)&workspace->tables[0].host, tables_bytes);
    if (result != cudaSuccess)
        return (int)result;

    uint8_t *tables = workspace->scratch + LAUNCH_SCRATCH_BYTES;
    workspace->segments = (struct segment *)(tables + tables_bytes);
    workspace->tickets = (struct sm90_tickets *)(tables + tables_bytes + segments_bytes);
    result = cudaMemsetAsync(workspace->tickets, 0, sizeof *workspace->tickets, on.stream);
    for (size_t i = 0; i < TABLE_COUNT && result == cudaSuccess; i++) {
        struct table *table = &workspace->tables[i];
        table->host = workspace->tables[0].host + i * TABLE_BYTES;
        table->device = tables + i * TABLE_BYTES;
        result = cudaEventCreateWithFlags(&table->released, cudaEventDisableTiming);
    }
    return (int)result;
}

void workspace_fini(struct workspace *workspace)
{
    cudaFree(workspace->scratch); /* It waits for the device. */
    cudaFreeHost(workspace->tables[0].host);
    for (int i = 0; i < TABLE_COUNT; i++)
        if (workspace->tables[i].released)
            cudaEventDestroy(workspace->tables[i].released);
}

int workspace_take_table(struct workspace *workspace, struct table **table)
{
    *table = &workspace->tables[workspace->next_table];
    workspace->next_table = (workspace->next_table + 1) % TABLE_COUNT;
    return (int)cudaEventSynchronize((*table)->released);
}

int workspace_release_table(struct workspace *workspace, struct table *table)
{
    return (int)cudaEventRecord(table->released, workspace->on.stream);
}
