/* The functions that load and start kernels, and the stream that they fill. */
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/portable/kernel/start.h"
#include "tests/support/main.h"
#include "tests/unit/kernels/dispatch/mock.h"

struct mock mock;

void mock_reset(int capability)
{
    for (int i = 0; i < mock.grid_count; i++)
        free(mock.grids[i].held);
    memset(&mock, 0, offsetof(struct mock, grids));
    mock.capability = capability;
}

bool mock_fails(void)
{
    return ++mock.calls == mock.failing_call;
}

static int outcome(void)
{
    return mock_fails() ? cudaErrorUnknown : cudaSuccess;
}

static void *copy_of(const void *bytes, size_t size_bytes)
{
    void *copy = malloc(size_bytes);
    require(copy, "no memory");
    return memcpy(copy, bytes, size_bytes);
}

static void *copy_sm90_table(const void *table, int32_t count)
{
    const struct sm90_task *last = (const struct sm90_task *)table + count - 1;
    const size_t maps = last->store_rows ? 3 : 2;
    return copy_of(table, (size_t)last->maps_offset + maps * SM90_MAP_BYTES);
}

void mock_advance(int end)
{
    for (; mock.ended_count < end; mock.ended_count++) {
        struct mock_grid *grid = &mock.grids[mock.ended_count];
        if (grid->kernel == MOCK_UPLOAD)
            memcpy(grid->to, grid->from, grid->size_bytes);
        else if (grid->kernel == MOCK_PORTABLE)
            grid->held = copy_of(grid->from, (size_t)grid->count * sizeof(struct task));
        else if (grid->from)
            grid->held = copy_sm90_table(grid->from, grid->count);
    }
}

const char *mock_order(void)
{
    static char order[MOCK_MOST_GRIDS + 1];
    for (int i = 0; i < mock.grid_count; i++)
        order[i] = (char)mock.grids[i].kernel;
    order[mock.grid_count] = '\0';
    return order;
}

const struct task *mock_task(const struct mock_grid *grid, int32_t index)
{
    return grid->kernel == MOCK_SM90 ? &((const struct sm90_task *)grid->held)[index].task
                                     : (const struct task *)grid->held + index;
}

static int enqueue(struct mock_grid grid)
{
    require(mock.grid_count < MOCK_MOST_GRIDS, "too many grids");
    if (mock_fails()) {
        free(grid.held);
        return cudaErrorLaunchFailure;
    }
    mock.grids[mock.grid_count++] = grid;
    return cudaSuccess;
}

int upload_start(struct helper_stream on, void *to, const void *from, size_t size_bytes)
{
    return enqueue((struct mock_grid){MOCK_UPLOAD, on.early, .from = from, .to = to,
                                      .size_bytes = size_bytes});
}

int scan_start(struct helper_stream on, const struct scan_item *items, int32_t count)
{
    return enqueue((struct mock_grid){MOCK_SCAN, on.early, count,
                                      .held = copy_of(items, (size_t)count * sizeof *items)});
}

int reduce_start(struct helper_stream on, const struct task *reductions, int32_t count)
{
    if (count == 0)
        return cudaSuccess;
    return enqueue(
        (struct mock_grid){MOCK_REDUCE, on.early, count,
                           .held = copy_of(reductions, (size_t)count * sizeof *reductions)});
}

int portable_start(enum arithmetic arithmetic, enum portable_shape shape,
                   const struct portable_grid *grid, struct CUstream_st *stream)
{
    const struct task_table *table = &grid->table;
    (void)stream;
    return enqueue((struct mock_grid){MOCK_PORTABLE, .count = table->task_count,
                                      .arithmetic = arithmetic, .tile_count = table->tile_count,
                                      .cluster.block_cols = portable_tiles[shape].cols,
                                      .has_sieve = grid->has_sieve, .from = table->tasks});
}

int sm90_start(enum arithmetic arithmetic, const struct sm90_grid *grid, int blocks,
               struct CUstream_st *stream)
{
    (void)stream;
    require(grid->tickets->drawn == 0 && grid->tickets->finished == 0, "the tickets are not zero");
    return enqueue((struct mock_grid){
        MOCK_SM90, .count = grid->task_count,
        .held = grid->table ? NULL : copy_sm90_table(grid->inline_table, grid->task_count),
        .arithmetic = arithmetic, .tile_count = grid->tile_count, .blocks = blocks,
        .stages = grid->stages, .stage_bytes = grid->stage_bytes, .cluster = grid->cluster,
        .is_lean = grid->is_lean, .from = grid->table});
}

int sm90_dump_box(const void *map, void *out, struct CUstream_st *stream)
{
    (void)stream;
    struct mock_map decoded;
    memcpy(&decoded, map, sizeof decoded);
    mock_advance(mock.grid_count);
    for (int at = 0; at < SM90_PANEL * SM90_PANEL; at++) {
        const uint64_t address = mock_map_address(&decoded, at % SM90_PANEL, at / SM90_PANEL, 0, 0);
        ((uint16_t *)out)[mock.unswizzled ? at : at ^ (at >> 3 & 0x38)] =
            address ? *(const uint16_t *)(uintptr_t)address : 0;
    }
    return outcome();
}

int sm90_count_clusters(int blocks, int *count)
{
    *count = MOCK_QUADS * 4 / blocks;
    return outcome();
}

int sm90_load(void)
{
    return mock.capability == 90 ? outcome() : cudaErrorNoKernelImageForDevice;
}

int portable_load(void)
{
    return outcome();
}

int scan_load(void)
{
    return outcome();
}

int reduce_load(void)
{
    return outcome();
}

int route_load(void)
{
    return 0;
}

int select_load(void)
{
    return 0;
}

int strips_load(void)
{
    return 0;
}

/* The products' tests start no pass. */
int route_start(struct helper_stream on, const struct pass *pass)
{
    (void)on, (void)pass;
    return cudaErrorNotSupported;
}

int select_start(struct helper_stream on, const struct pass *pass)
{
    return route_start(on, pass);
}

int strips_start(struct helper_stream on, const struct pass *pass)
{
    return route_start(on, pass);
}

int upload_load(void)
{
    return outcome();
}
