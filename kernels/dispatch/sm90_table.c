#include "kernels/dispatch/sm90_table.h"

#include "kernels/tile.h"

enum {
    MAP_ALIGN_BYTES = 64,
    DIRECT_ROWS = 32,    /* Tiles up to this tall gain nothing from a TMA store. */
    RAGGED_BOX_ROWS = 32 /* A strip's height is not known here, so it is loaded in pieces. */
};

static bool tma_can_store(const struct task *task)
{
    const int64_t step = SM90_ALIGN_BYTES / (int64_t)element_size(task->d_type);
    const int64_t limit = INT64_C(1) << 32;
    const struct task_view *d = &task->d;
    return (uintptr_t)d->data % SM90_ALIGN_BYTES == 0 && task->n % step == 0 &&
           d->col_stride == 1 && d->row_stride % step == 0 && d->row_stride > 0 &&
           d->row_stride < limit && d->group_stride % step == 0 && d->group_stride >= 0 &&
           d->group_stride < limit;
}

static bool stores_by_tma(const struct task *task)
{
    return task->tile_rows > DIRECT_ROWS && tma_can_store(task);
}

static bool is_plain(const struct task *task)
{
    return task_is_plain(task) && (task->a_type != ELEMENT_INT8 || task->d_type == ELEMENT_INT32);
}

static int32_t round_up(int32_t count, int32_t step)
{
    return (count + step - 1) & -step;
}

/* A box is whole groups of the 8 lines that the swizzle mixes. */
static struct sm90_boxes choose_a_boxes(const struct sm90_task *entry, struct sm90_cluster cluster)
{
    const bool transposed = entry->task.a.col_stride != 1;
    int32_t lines = round_up(entry->block_rows >> cluster.across, 8);
    if (transposed)
        lines = SM90_PANEL;
    else if (entry->task.ragged == RAGGED_M)
        lines = tile_min(entry->block_rows, RAGGED_BOX_ROWS);
    return (struct sm90_boxes){(uint16_t)lines, transposed, entry->task.ragged != RAGGED_K};
}

static struct sm90_boxes choose_b_boxes(const struct task *task, struct sm90_cluster cluster)
{
    const bool transposed = task->b.row_stride != 1;
    const int32_t lines = transposed ? SM90_PANEL : cluster.block_cols >> cluster.down;
    return (struct sm90_boxes){(uint16_t)lines, transposed, task->ragged == RAGGED_NONE};
}

static size_t tasks_bytes(int32_t count)
{
    const size_t bytes = (size_t)count * sizeof(struct sm90_task);
    return (bytes + MAP_ALIGN_BYTES - 1) / MAP_ALIGN_BYTES * MAP_ALIGN_BYTES;
}

static size_t maps_bytes(const struct task *task)
{
    return (size_t)(stores_by_tma(task) ? 3 : 2) * SM90_MAP_BYTES;
}

size_t sm90_table_bytes(const struct task *tasks, int32_t count)
{
    size_t bytes = tasks_bytes(count);
    for (int32_t i = 0; i < count; i++)
        bytes += maps_bytes(&tasks[i]);
    return bytes;
}

static int write_maps(struct map_encoder *encoder, const struct sm90_task *entry, uint8_t *maps)
{
    int result = entry->task.k ? map_a(encoder, entry, maps) : 0;
    if (!result && entry->task.k)
        result = map_b(encoder, entry, maps + SM90_MAP_BYTES);
    if (!result && entry->store_rows > 0)
        result = map_d(encoder, entry, maps + (size_t)2 * SM90_MAP_BYTES);
    return result;
}

int sm90_table_write(struct map_encoder *encoder, const struct task *const *tasks, uint8_t *table,
                     struct sm90_launch *launch)
{
    const int32_t consumers = SM90_CONSUMERS(launch->cluster.block_cols);
    const int32_t staging_bytes = SM90_STAGING_BYTES(consumers);
    int result = 0;
    int32_t stage_rows = 0;
    size_t used = tasks_bytes(launch->task_count);
    for (int32_t i = 0; i < launch->task_count && !result; i++) {
        struct sm90_task *entry = (struct sm90_task *)table + i;
        entry->task = *tasks[i];
        entry->maps_offset = (int32_t)used;
        entry->block_rows =
            (uint16_t)round_up(tasks[i]->tile_rows >> launch->cluster.down, TILE_ROW_STEP);
        entry->a_boxes = choose_a_boxes(entry, launch->cluster);
        entry->b_boxes = choose_b_boxes(tasks[i], launch->cluster);
        entry->plain = is_plain(tasks[i]);
        const size_t staged_rows =
            (size_t)staging_bytes / SM90_PANEL / element_size(tasks[i]->d_type);
        entry->store_rows = stores_by_tma(tasks[i]) ? (uint8_t)staged_rows : 0;
        result = write_maps(encoder, entry, table + used);
        used += maps_bytes(tasks[i]);

        const int32_t rows =
            tile_cover(entry->block_rows, entry->a_boxes.lines) * entry->a_boxes.lines;
        stage_rows = rows > stage_rows ? rows : stage_rows;
    }

    const int32_t ring_bytes = SM90_BUFFER_BYTES - consumers * staging_bytes;
    launch->stage_bytes = (launch->cluster.block_cols + stage_rows) * SM90_LINE_BYTES;
    launch->stages = tile_min(ring_bytes / launch->stage_bytes, SM90_MAX_STAGES);
    return result;
}
