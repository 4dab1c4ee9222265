#include "kernels/dispatch/sm90_table.h"

#include "kernels/tile.h"

enum {
    MAP_ALIGN_BYTES = 64,
    DIRECT_ROWS = 32,    /* Tiles up to this tall gain nothing from a TMA store. */
    RAGGED_BOX_ROWS = 32 /* A strip's height is not known here, so it is loaded in pieces. */
};

static bool tma_can_store(const struct task *task)
{
    const int64_t step = SM90_ALIGN_BYTES / 2, limit = INT64_C(1) << 32;
    const struct task_view *d = &task->d;
    return element_size(task->d_type) == 2 && (uintptr_t)d->data % SM90_ALIGN_BYTES == 0 &&
           task->n % step == 0 && d->col_stride == 1 && d->row_stride % step == 0 &&
           d->row_stride > 0 && d->row_stride < limit && d->group_stride % step == 0 &&
           d->group_stride >= 0 && d->group_stride < limit;
}

static enum sm90_output choose_output(const struct task *task)
{
    if (task->c.data || task->carry.data || task->activation > ACTIVATION_RELU ||
        (task->d_type == ELEMENT_INT32 && task->bias.data))
        return SM90_OUTPUT_GENERAL;
    return task->tile_rows > DIRECT_ROWS && tma_can_store(task) ? SM90_OUTPUT_TMA
                                                                : SM90_OUTPUT_DIRECT;
}

static int32_t choose_box_rows(const struct task *task, bool transposed, bool paired)
{
    if (transposed)
        return SM90_PANEL;
    if (task->ragged == RAGGED_M)
        return tile_min(task->tile_rows, RAGGED_BOX_ROWS);
    return paired ? task->tile_rows / 2 : task->tile_rows;
}

static size_t tasks_bytes(int32_t count)
{
    const size_t bytes = (size_t)count * sizeof(struct sm90_task);
    return (bytes + MAP_ALIGN_BYTES - 1) / MAP_ALIGN_BYTES * MAP_ALIGN_BYTES;
}

static size_t maps_bytes(enum sm90_output output)
{
    return (size_t)(output == SM90_OUTPUT_TMA ? 3 : 2) * SM90_MAP_BYTES;
}

size_t sm90_table_bytes(const struct task *tasks, int32_t count)
{
    size_t bytes = tasks_bytes(count);
    for (int32_t i = 0; i < count; i++)
        bytes += maps_bytes(choose_output(&tasks[i]));
    return bytes;
}

static int write_maps(map_encoder encode, const struct sm90_task *entry, uint8_t *maps)
{
    int result = entry->task.k ? map_a(encode, entry, maps) : 0;
    if (!result && entry->task.k)
        result = map_b(encode, entry, maps + SM90_MAP_BYTES);
    if (!result && entry->output == SM90_OUTPUT_TMA)
        result = map_d(encode, entry, maps + (size_t)2 * SM90_MAP_BYTES);
    return result;
}

int sm90_table_write(map_encoder encode, const struct task *const *tasks, uint8_t *table,
                     struct sm90_launch *launch)
{
    int result = 0;
    const int32_t block_cols = tile_min(tasks[0]->tile_cols, SM90_BLOCK_COLS);
    int32_t stage_rows = 0;
    size_t used = tasks_bytes(launch->task_count);
    for (int32_t i = 0; i < launch->task_count && !result; i++) {
        struct sm90_task *entry = (struct sm90_task *)table + i;
        entry->task = *tasks[i];
        entry->maps_offset = (int32_t)used;
        entry->a_transposed = tasks[i]->a.col_stride != 1;
        entry->b_transposed = tasks[i]->b.row_stride != 1;
        entry->b_box_lines = (int16_t)(entry->b_transposed ? SM90_PANEL : block_cols);
        entry->a_box_lines =
            (int16_t)choose_box_rows(tasks[i], entry->a_transposed, launch->paired);
        entry->output = (uint8_t)choose_output(tasks[i]);
        result = write_maps(encode, entry, table + used);
        used += maps_bytes(entry->output);

        const int32_t rows =
            tile_cover(tasks[i]->tile_rows, entry->a_box_lines) * entry->a_box_lines;
        stage_rows = rows > stage_rows ? rows : stage_rows;
    }

    launch->a_offset = block_cols * SM90_LINE_BYTES;
    launch->stage_bytes = launch->a_offset + stage_rows * SM90_LINE_BYTES;
    launch->stages = tile_min(SM90_RING_BYTES / launch->stage_bytes, SM90_MAX_STAGES);
    return result;
}
