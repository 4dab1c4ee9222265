/* The dispatching half of portable's row. */
#include "kernels/common/dispatch/grid.h"
#include "kernels/family.h"
#include "kernels/portable/kernel/start.h"

enum {
    BAND_ROWS = 1024
};

static int load(struct gpu_model *gpu, void **state)
{
    (void)gpu;
    (void)state;
    return portable_load();
}

/* The entries are the tasks themselves, at `start` in the table. Any annexes follow them. */
static struct portable_grid write_entries(struct grid *grid, const struct table *table,
                                          size_t start, size_t annex_bytes)
{
    const struct task *order[GRID_TASKS];
    const size_t annexes = start + (size_t)grid->task_count * sizeof(struct task);
    struct portable_grid parameters = {
        {(const struct task *)(table->device + start), grid->task_count, grid_order(grid, order)},
        (const struct annex *)(table->device + annexes),
        false};
    for (int32_t i = 0; i < grid->task_count; i++) {
        ((struct task *)(table->host + start))[i] = *order[i];
        parameters.has_sieve |= order[i]->sieve.bars != NULL;
        if (annex_bytes > 0)
            ((struct annex *)(table->host + annexes))[i] = grid->annexes[order[i] - grid->tasks];
    }
    return parameters;
}

static int start(void *state, const struct gpu_model *gpu, struct grid *grid,
                 enum arithmetic arithmetic, int *shape)
{
    (void)state;
    (void)gpu;
    const struct portable_tile tile = portable_tiles[*shape];
    for (int32_t i = 0; i < grid->task_count; i++)
        task_tile(&grid->tasks[i], tile.rows, tile.cols, BAND_ROWS);
    const size_t offsets_bytes = grid_offsets_bytes(grid);
    const size_t annex_bytes = arithmetic_has_annex(arithmetic) ? sizeof(struct annex) : 0;
    const size_t size_bytes =
        offsets_bytes + (size_t)grid->task_count * (sizeof(struct task) + annex_bytes);
    struct table *table;
    int result = workspace_take_table(grid->workspace, size_bytes, &table);
    if (result)
        return result;

    grid_write_offsets(grid, table);
    const struct portable_grid parameters = write_entries(grid, table, offsets_bytes, annex_bytes);
    result = grid_lead_in(grid, table, size_bytes);
    if (!result)
        result = portable_start(arithmetic, *shape, &parameters, grid->workspace->on.stream);
    return result ? result : grid_lead_out(grid, table);
}

const struct family_dispatch portable_dispatch = {.load = load, .start = start};
