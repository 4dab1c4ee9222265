#include "kernels/common/dispatch/grid.h"

#include "kernels/common/dispatch/offsets.h"
#include "kernels/common/tile.h"

enum {
    DEPTH_CLASSES = 64,
    TILE_LIMIT = 1 << 30
};

void grid_clear(struct grid *grid)
{
    grid->task_count = grid->reduction_count = grid->stretch_count = 0;
    grid->scratch_bytes = 0;
    grid->most_tiles = 0;
}

bool grid_add(struct grid *grid, const struct problem *problem)
{
    const uint64_t scratch_bytes = task_split_bytes(problem);
    const int32_t stretches = problem->ragged == RAGGED_NONE ? 0 : (int32_t)problem->sizes.cols + 1;
    if (grid->task_count == GRID_TASKS || grid->most_tiles > TILE_LIMIT ||
        grid->stretch_count + stretches > GRID_STRETCHES ||
        grid->scratch_bytes + scratch_bytes > GRID_SCRATCH_BYTES)
        return false;

    struct task *task = &grid->tasks[grid->task_count];
    if (problem->a.data && arithmetic_has_annex(arithmetic_of(problem)))
        annex_init(&grid->annexes[grid->task_count], problem);
    grid->problems[grid->task_count++] = problem;
    task_init(task, problem);
    if (stretches)
        task->stretches = grid->workspace->stretches + grid->stretch_count;
    if (scratch_bytes)
        task_split(task, problem, grid->workspace->scratch + grid->scratch_bytes,
                   &grid->reductions[grid->reduction_count++]);

    const int64_t strips = task->m / TILE_ROW_STEP + 1, across = task->n / TILE_LEAST_COLS + 1;
    grid->most_tiles +=
        (task->ragged == RAGGED_M ? strips + task->groups : strips * task->groups) * across;
    grid->stretch_count += stretches;
    grid->scratch_bytes += scratch_bytes;
    return true;
}

int32_t grid_order(struct grid *grid, const struct task **order)
{
    int32_t deepest = 0, starts[DEPTH_CLASSES + 1] = {0};
    for (int32_t i = 0; i < grid->task_count; i++)
        if (grid->tasks[i].split_depth > deepest)
            deepest = grid->tasks[i].split_depth;
    const int32_t class_depth = deepest / DEPTH_CLASSES + 1;
    for (int32_t i = 0; i < grid->task_count; i++)
        starts[(deepest - grid->tasks[i].split_depth) / class_depth + 1]++;
    for (int i = 1; i < DEPTH_CLASSES; i++)
        starts[i] += starts[i - 1];

    int32_t indices[GRID_TASKS] = {0}, tiles = 0;
    for (int32_t i = 0; i < grid->task_count; i++)
        indices[starts[(deepest - grid->tasks[i].split_depth) / class_depth]++] = i;
    for (int32_t i = 0; i < grid->task_count; i++) {
        struct task *task = &grid->tasks[indices[i]];
        task->first_tile = tiles;
        tiles += (int32_t)tile_count(task);
        order[i] = task;
    }
    return tiles;
}

size_t grid_offsets_bytes(const struct grid *grid)
{
    size_t count = 0;
    for (int32_t i = 0; i < grid->task_count && grid->stretch_count > 0; i++)
        count += offsets_count(grid->problems[i]);
    const size_t bytes = count * sizeof(int64_t);
    return (bytes + TABLE_ALIGN_BYTES - 1) / TABLE_ALIGN_BYTES * TABLE_ALIGN_BYTES;
}

void grid_write_offsets(struct grid *grid, const struct table *table)
{
    struct offsets_room room = {(int64_t *)table->host, (const int64_t *)table->device};
    for (int32_t i = 0; i < grid->task_count && grid->stretch_count > 0; i++)
        offsets_write(&room, grid->problems[i], &grid->tasks[i], &grid->annexes[i]);
}

static int scan_sizes(const struct grid *grid)
{
    if (grid->stretch_count == 0)
        return cudaSuccess;
    struct scan_item items[GRID_TASKS];
    int32_t count = 0;
    for (int32_t i = 0; i < grid->task_count; i++) {
        const struct problem *problem = grid->problems[i];
        const bool ragged_k = problem->ragged == RAGGED_K;
        if (problem->ragged != RAGGED_NONE)
            items[count++] = (struct scan_item){
                .sizes = problem->sizes.data,
                .stride = problem->sizes.col_stride,
                .stretches = (struct stretch *)grid->tasks[i].stretches,
                .fault = problem->fault,
                .groups = grid->tasks[i].groups,
                .lead = (int32_t)problem->lead,
                .length = (int32_t)(ragged_k ? problem->a.cols - problem->lead : problem->d.rows),
                .tile_rows = grid->tasks[i].tile_rows,
                .wide = problem->sizes.type == ELEMENT_INT64,
                .ragged_k = ragged_k,
            };
    }
    return scan_start(grid->workspace->on, items, count);
}

int grid_lead_in(const struct grid *grid, const struct table *table, size_t table_bytes)
{
    const int result =
        table ? upload_start(grid->workspace->on, table->device, table->host, table_bytes) : 0;
    return result ? result : scan_sizes(grid);
}

int grid_lead_out(const struct grid *grid, struct table *table)
{
    const int result = reduce_start(grid->workspace->on, grid->reductions, grid->reduction_count);
    return result || !table ? result : workspace_release_table(grid->workspace, table);
}
