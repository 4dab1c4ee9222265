#include "kernels/dispatch/launch.h"

#include <string.h>

#include "kernels/dispatch/sm90_table.h"
#include "kernels/portable/portable.h"
#include "kernels/sm90/launch.h"
#include "kernels/tile.h"

enum {
    DEPTH_CLASSES = 64,
    PORTABLE_BAND_ROWS = 1024,
    TILE_LIMIT = 1 << 30
};

void launch_clear(struct launch *launch)
{
    launch->task_count = launch->reduction_count = launch->segment_count = 0;
    launch->scratch_bytes = 0;
    launch->most_tiles = 0;
}

bool launch_add(struct launch *launch, const struct problem *problem)
{
    const uint64_t scratch_bytes = task_split_bytes(problem);
    const int32_t segments = problem->ragged == RAGGED_NONE ? 0 : (int32_t)problem->sizes.cols + 1;
    if (launch->task_count == LAUNCH_TASKS || launch->most_tiles > TILE_LIMIT ||
        launch->segment_count + segments > LAUNCH_SEGMENTS ||
        launch->scratch_bytes + scratch_bytes > LAUNCH_SCRATCH_BYTES)
        return false;

    struct task *task = &launch->tasks[launch->task_count];
    launch->problems[launch->task_count++] = problem;
    task_init(task, problem);
    if (segments)
        task->segments = launch->workspace->segments + launch->segment_count;
    if (scratch_bytes)
        task_split(task, problem, launch->workspace->scratch + launch->scratch_bytes,
                   &launch->reductions[launch->reduction_count++]);

    const int64_t strips = task->m / TILE_ROW_STEP + 1, across = task->n / SM90_PANEL + 1;
    launch->most_tiles +=
        (task->ragged == RAGGED_M ? strips + task->groups : strips * task->groups) * across;
    launch->segment_count += segments;
    launch->scratch_bytes += scratch_bytes;
    return true;
}

/* Lists the tasks with roughly the longest tiles first, so that short ones fill in at the end, and
 * numbers their tiles. Returns how many tiles there are. */
static int32_t order_tasks(struct launch *launch, const struct task **order)
{
    int32_t deepest = 0, starts[DEPTH_CLASSES + 1] = {0};
    for (int32_t i = 0; i < launch->task_count; i++)
        if (launch->tasks[i].split_depth > deepest)
            deepest = launch->tasks[i].split_depth;
    const int32_t class_depth = deepest / DEPTH_CLASSES + 1;
    for (int32_t i = 0; i < launch->task_count; i++)
        starts[(deepest - launch->tasks[i].split_depth) / class_depth + 1]++;
    for (int i = 1; i < DEPTH_CLASSES; i++)
        starts[i] += starts[i - 1];

    int32_t indices[LAUNCH_TASKS] = {0}, tiles = 0;
    for (int32_t i = 0; i < launch->task_count; i++)
        indices[starts[(deepest - launch->tasks[i].split_depth) / class_depth]++] = i;
    for (int32_t i = 0; i < launch->task_count; i++) {
        struct task *task = &launch->tasks[indices[i]];
        task->first_tile = tiles;
        tiles += (int32_t)tile_count(task);
        order[i] = task;
    }
    return tiles;
}

static bool lists_weights(const struct problem *problem)
{
    return problem->b_offsets && problem->b.data;
}

/* The start of the table, which the offsets of listed weights take. */
static size_t offsets_bytes(const struct launch *launch)
{
    size_t bytes = 0;
    for (int32_t i = 0; i < launch->task_count && launch->segment_count > 0; i++)
        if (lists_weights(launch->problems[i]))
            bytes += (size_t)launch->tasks[i].groups * sizeof(int64_t);
    return (bytes + SM90_MAP_BYTES - 1) / SM90_MAP_BYTES * SM90_MAP_BYTES;
}

/* They are counted from the lowest weight, because TMA's coordinates are not negative. */
static void write_offsets(struct launch *launch, const struct table *table)
{
    size_t used = 0;
    for (int32_t i = 0; i < launch->task_count; i++) {
        if (!lists_weights(launch->problems[i]))
            continue;
        struct task *task = &launch->tasks[i];
        const int64_t *offsets = launch->problems[i]->b_offsets;
        int64_t lowest = offsets[0], *copy = (int64_t *)(table->host + used);
        for (int32_t group = 1; group < task->groups; group++)
            lowest = offsets[group] < lowest ? offsets[group] : lowest;
        for (int32_t group = 0; group < task->groups; group++)
            copy[group] = offsets[group] - lowest;
        task->b.data = (char *)task->b.data + lowest * (int64_t)element_size(task->b_type);
        task->b_offsets = (const int64_t *)(table->device + used);
        used += (size_t)task->groups * sizeof *copy;
    }
}

static int scan_sizes(const struct launch *launch)
{
    if (launch->segment_count == 0)
        return cudaSuccess;
    struct scan_job jobs[LAUNCH_TASKS];
    int32_t count = 0;
    for (int32_t i = 0; i < launch->task_count; i++) {
        const struct problem *problem = launch->problems[i];
        const bool ragged_k = problem->ragged == RAGGED_K;
        if (problem->ragged != RAGGED_NONE)
            jobs[count++] = (struct scan_job){
                .sizes = problem->sizes.data,
                .stride = problem->sizes.col_stride,
                .segments = (struct segment *)launch->tasks[i].segments,
                .fault = problem->fault,
                .groups = launch->tasks[i].groups,
                .length = (int32_t)(ragged_k ? problem->a.cols : problem->d.rows),
                .tile_rows = launch->tasks[i].tile_rows,
                .wide = problem->sizes.type == ELEMENT_INT64,
                .ragged_k = ragged_k,
            };
    }
    return scan_start(launch->workspace->on, jobs, count);
}

/* What comes before the product kernel, and what comes after. `table` may be NULL. */
static int lead_in(const struct launch *launch, const struct table *table, size_t table_bytes)
{
    const int result =
        table ? upload_start(launch->workspace->on, table->device, table->host, table_bytes) : 0;
    return result ? result : scan_sizes(launch);
}

static int lead_out(const struct launch *launch, struct table *table)
{
    const int result =
        reduce_start(launch->workspace->on, launch->reductions, launch->reduction_count);
    return result || !table ? result : workspace_release_table(launch->workspace, table);
}

int launch_portable(struct launch *launch, int variant)
{
    const size_t start = offsets_bytes(launch);
    const size_t size_bytes = start + (size_t)launch->task_count * sizeof(struct task);
    struct table *table;
    int result = workspace_take_table(launch->workspace, size_bytes, &table);
    if (result)
        return result;

    const struct portable_variant *shape = portable_variant(variant);
    for (int32_t i = 0; i < launch->task_count; i++)
        task_tile(&launch->tasks[i], shape->tile_rows, shape->tile_cols, PORTABLE_BAND_ROWS);
    write_offsets(launch, table);
    const struct task *order[LAUNCH_TASKS];
    const struct task_table tasks = {(const struct task *)(table->device + start),
                                     launch->task_count, order_tasks(launch, order)};
    for (int32_t i = 0; i < launch->task_count; i++)
        ((struct task *)(table->host + start))[i] = *order[i];

    result = lead_in(launch, table, size_bytes);
    if (!result)
        result = portable_launch(variant, &tasks, launch->workspace->on.stream);
    return result ? result : lead_out(launch, table);
}

int launch_sm90(struct launch *launch, const struct gpu_model *gpu, struct map_encoder *encoder,
                enum sm90_input input, struct sm90_tiling tiling)
{
    for (int32_t i = 0; i < launch->task_count; i++)
        sm90_tile(tiling, &launch->tasks[i]);

    const size_t start = offsets_bytes(launch);
    const size_t size_bytes = start + sm90_table_bytes(launch->tasks, launch->task_count);
    struct table *table = NULL;
    if (start > 0 || size_bytes > SM90_INLINE_BYTES) {
        const int result = workspace_take_table(launch->workspace, size_bytes, &table);
        if (result)
            return result;
        write_offsets(launch, table);
    }

    const struct task *order[LAUNCH_TASKS];
    struct sm90_launch parameters;
    parameters.table = table ? table->device + start : NULL;
    parameters.tickets = launch->workspace->tickets;
    parameters.task_count = launch->task_count;
    parameters.tile_count = order_tasks(launch, order);
    parameters.cluster = sm90_shapes[tiling.shape];
    const int32_t shift = parameters.cluster.across + parameters.cluster.down;
    for (int32_t i = 0; table && i < launch->task_count; i++)
        memcpy(parameters.inline_table + i * sizeof(int32_t), &order[i]->first_tile,
               sizeof(int32_t));
    int result = sm90_table_write(
        encoder, order, table ? table->host + start : parameters.inline_table, &parameters);

    /* Lists of small problems are bound by memory, so they can spare a multiprocessor on which the
     * next launch's table is uploaded meanwhile. */
    const int32_t spare = table && shift == 0 && parameters.tile_count > 2 * gpu->multiprocessors;
    const int32_t workers =
        tile_min(sm90_workers(gpu, tiling.shape) - spare, parameters.tile_count);
    if (!result)
        result = lead_in(launch, table, size_bytes);
    if (!result)
        result = sm90_start(input, &parameters, workers << shift, launch->workspace->on.stream);
    return result ? result : lead_out(launch, table);
}
