/* The dispatching half of sm90's row. */
#include <string.h>

#include "kernels/common/dispatch/grid.h"
#include "kernels/common/dispatch/offsets.h"
#include "kernels/common/tile.h"
#include "kernels/sm90/dispatch/entries.h"
#include "kernels/sm90/dispatch/tile_check.h"
#include "kernels/sm90/kernel/start.h"
#include "kernels/sm90/planner/tiling.h"

_Static_assert((sizeof(struct sm90_task) + sizeof(struct annex) +
                (size_t)(SM90_ANNEX + 1) * SM90_MAP_BYTES) *
                           GRID_TASKS +
                       sizeof(int64_t) * GRID_STRETCHES * OFFSETS_MOST_LISTS <
                   TABLE_RING_BYTES / 3,
               "the ring holds several of the largest tables");

static int load(struct gpu_model *gpu, void **state)
{
    struct map_encoder *encoder = NULL;
    int result = sm90_load();
    if (!result)
        result = sm90_count_clusters(SM90_MAX_CLUSTER, &gpu->quads);
    if (!result)
        result = map_encoder_create(&encoder);
    *state = encoder;
    return result;
}

static void unload(void *encoder)
{
    map_encoder_destroy(encoder);
}

static void tile_tasks(const struct gpu_model *gpu, struct grid *grid, int *shape)
{
    const struct sm90_tiling tiling =
        *shape == SHAPE_OPEN
            ? sm90_choose(gpu, grid->tasks, grid->task_count)
            : (struct sm90_tiling){*shape, sm90_most_rows(grid->tasks->arithmetic, *shape)};
    for (int32_t i = 0; i < grid->task_count; i++)
        sm90_tile(tiling, &grid->tasks[i]);
    *shape = tiling.shape;
}

/* The entries go at `start` in `table`, or with no table into the parameters themselves. */
static int write_entries(struct map_encoder *encoder, struct grid *grid, const struct table *table,
                         size_t start, struct sm90_grid *parameters)
{
    const struct task *order[GRID_TASKS];
    parameters->table = table ? table->device + start : NULL;
    parameters->tickets = grid->workspace->tickets;
    parameters->task_count = grid->task_count;
    parameters->tile_count = grid_order(grid, order);
    for (int32_t i = 0; table && i < grid->task_count; i++)
        memcpy(parameters->inline_table + i * sizeof(int32_t), &order[i]->first_tile,
               sizeof(int32_t));
    return sm90_table_write(encoder, grid, order,
                            table ? table->host + start : parameters->inline_table, parameters);
}

/* Lists of small problems are bound by memory, so they can spare a multiprocessor on which the next
 * grid's table is uploaded meanwhile. */
static int count_blocks(const struct gpu_model *gpu, int shape, const struct sm90_grid *parameters)
{
    const int32_t shift = parameters->cluster.across + parameters->cluster.down;
    const int32_t spare =
        parameters->table && shift == 0 && parameters->tile_count > 2 * gpu->multiprocessors;
    return tile_min(sm90_workers(gpu, shape) - spare, parameters->tile_count) << shift;
}

static int start(void *encoder, const struct gpu_model *gpu, struct grid *grid,
                 enum arithmetic arithmetic, int *shape)
{
    tile_tasks(gpu, grid, shape);
    const size_t offsets_bytes = grid_offsets_bytes(grid);
    const size_t size_bytes = offsets_bytes + sm90_table_bytes(grid->tasks, grid->task_count);
    struct table *table = NULL;
    if (offsets_bytes > 0 || size_bytes > SM90_INLINE_BYTES) {
        const int result = workspace_take_table(grid->workspace, size_bytes, &table);
        if (result)
            return result;
        grid_write_offsets(grid, table);
    }

    struct sm90_grid parameters;
    parameters.cluster = sm90_shapes[*shape];
    int result = write_entries(encoder, grid, table, offsets_bytes, &parameters);
    if (!result)
        result = grid_lead_in(grid, table, size_bytes);
    if (!result)
        result = sm90_start(arithmetic, &parameters, count_blocks(gpu, *shape, &parameters),
                            grid->workspace->on.stream);
    return result ? result : grid_lead_out(grid, table);
}

static enum status check_tile_layout(void *encoder, struct workspace *workspace,
                                     struct error *error)
{
    return tile_check(workspace, encoder, error);
}

const struct family_dispatch sm90_dispatch = {
    .capability = 90,
    .load = load,
    .unload = unload,
    .start = start,
    .check_tile_layout = check_tile_layout,
};
