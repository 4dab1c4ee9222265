#include "kernels/sm90/dispatch/entries.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "kernels/common/tile.h"
#include "kernels/sm90/planner/codes.h"

enum {
    MAP_ALIGN_BYTES = 64,
    DIRECT_ROWS = 32,    /* Tiles up to this tall gain nothing from a TMA store. */
    RAGGED_BOX_ROWS = 32 /* A strip's height is not known here, so it is loaded in pieces. */
};

static bool tma_can_store(const struct task *task)
{
    const int64_t limit = INT64_C(1) << 32;
    const struct task_view *d = &task->d;
    const uint64_t steps = (uint64_t)(task->n | d->row_stride | d->group_stride);
    return ((uintptr_t)d->data | steps * element_size(task->d_type)) % SM90_ALIGN_BYTES == 0 &&
           d->col_stride == 1 && d->row_stride > 0 && d->row_stride < limit &&
           d->group_stride >= 0 && d->group_stride < limit;
}

static bool stores_by_tma(const struct task *task)
{
    return arithmetic_is_gated(task->arithmetic) ||
           (task->tile_rows > DIRECT_ROWS && !task->sieve.bars && tma_can_store(task));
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
    const int32_t lines = transposed || arithmetic_is_gated(task->arithmetic)
                              ? SM90_PANEL
                              : cluster.block_cols >> cluster.down;
    return (struct sm90_boxes){(uint16_t)lines, transposed, task->ragged == RAGGED_NONE};
}

static size_t map_aligned(size_t size_bytes)
{
    return (size_bytes + MAP_ALIGN_BYTES - 1) / MAP_ALIGN_BYTES * MAP_ALIGN_BYTES;
}

static size_t map_offset(enum sm90_map map)
{
    return (size_t)map * SM90_MAP_BYTES;
}

/* Of its maps and its annex. */
static size_t tail_bytes(const struct task *task)
{
    if (arithmetic_has_annex(task->arithmetic))
        return map_offset(SM90_ANNEX) + map_aligned(sizeof(struct annex));
    return map_offset(SM90_MAP_D + stores_by_tma(task));
}

size_t sm90_table_bytes(const struct task *tasks, int32_t count)
{
    size_t bytes = map_aligned((size_t)count * sizeof(struct sm90_task));
    for (int32_t i = 0; i < count; i++)
        bytes += tail_bytes(&tasks[i]);
    return bytes;
}

static bool has_codes(const struct task *task)
{
    return task->k > 0 && arithmetic_is_coded(task->arithmetic);
}

static void write_entry(const struct task *task, const struct annex *annex,
                        struct sm90_cluster cluster, struct sm90_task *entry)
{
    const size_t dock_bytes = SM90_DOCK_BYTES(sm90_has_small_docks(task->arithmetic, cluster));
    const size_t dock_rows = dock_bytes / SM90_PANEL / element_size(task->d_type);
    entry->task = *task;
    entry->block_rows = (uint16_t)round_up(task->tile_rows >> cluster.down, TILE_ROW_STEP);
    entry->a_boxes = choose_a_boxes(entry, cluster);
    entry->b_boxes = choose_b_boxes(task, cluster);
    entry->plain = is_plain(task);
    entry->store_rows = stores_by_tma(task) ? (uint8_t)dock_rows : 0;
    if (has_codes(task)) {
        entry->codes[0] = sm90_describe_codes(&annex->coding, task->a_type);
        entry->b_boxes.transposed = annex->coding.has_k_first;
        entry->b_boxes.lines = (uint16_t)task->tile_cols;
    }
    if (arithmetic_is_gated(task->arithmetic)) {
        entry->store_rows = SM90_GATED_ROWS;
        if (has_codes(task))
            entry->codes[1] = sm90_describe_codes(&annex->gate.coding, task->a_type);
    }
}

static int map_weight(struct map_encoder *encoder, const struct sm90_task *entry,
                      const struct annex_coding *coding, void *map)
{
    return has_codes(&entry->task) ? map_codes(encoder, entry, coding, map)
                                   : map_b(encoder, entry, map);
}

static int map_gate(struct map_encoder *encoder, const struct sm90_task *entry,
                    const struct annex_gate *gate, void *map)
{
    struct sm90_task other = *entry;
    other.task.b = gate->b;
    return map_weight(encoder, &other, &gate->coding, map);
}

static int write_tail(struct map_encoder *encoder, const struct sm90_task *entry,
                      const struct annex *annex, uint8_t *tail)
{
    const struct task *task = &entry->task;
    int result = task->k ? map_a(encoder, entry, tail + map_offset(SM90_MAP_A)) : 0;
    if (!result && task->k)
        result = map_weight(encoder, entry, &annex->coding, tail + map_offset(SM90_MAP_B));
    if (!result && entry->store_rows > 0)
        result = map_d(encoder, entry, tail + map_offset(SM90_MAP_D));
    if (!result && arithmetic_is_gated(task->arithmetic))
        result = map_gate(encoder, entry, &annex->gate, tail + map_offset(SM90_MAP_GATE));
    if (arithmetic_has_annex(task->arithmetic))
        memcpy(tail + map_offset(SM90_ANNEX), annex, sizeof *annex);
    return result;
}

static void choose_stages(const struct sm90_task *entries, struct sm90_grid *parameters)
{
    const enum arithmetic arithmetic = entries->task.arithmetic;
    const bool is_coded = arithmetic_is_coded(arithmetic);
    int32_t rows = 0, b_bytes = is_coded ? 0 : parameters->cluster.block_cols * SM90_LINE_BYTES;
    for (const struct sm90_task *each = entries; each < entries + parameters->task_count; each++) {
        rows = MAX(rows, tile_cover(each->block_rows, each->a_boxes.lines) * each->a_boxes.lines);
        if (has_codes(&each->task))
            b_bytes = MAX(b_bytes, SM90_CODES_BYTES(each->codes->decoder));
    }

    const struct sm90_cluster cluster = parameters->cluster;
    const int32_t dock_bytes = SM90_DOCK_BYTES(sm90_has_small_docks(arithmetic, cluster));
    const int32_t ring_bytes =
        SM90_BUFFER_BYTES(cluster.is_slim) - SM90_CONSUMERS(cluster.block_cols) * dock_bytes;
    parameters->a_offset = b_bytes;
    parameters->stage_bytes = b_bytes + rows * SM90_LINE_BYTES * (is_coded ? 2 : 1) +
                              (arithmetic == ARITHMETIC_SCALED_FP8 ? SM90_SCALES_BYTES : 0);
    assert(parameters->stage_bytes > 0);
    parameters->stages = tile_min(ring_bytes / parameters->stage_bytes, SM90_MAX_STAGES);
}

static bool are_lean(const struct sm90_task *entries, int32_t count)
{
    for (const struct sm90_task *each = entries; each < entries + count; each++)
        if (!each->plain || each->task.sieve.bars)
            return false;
    return entries->task.arithmetic <= ARITHMETIC_F16;
}

int sm90_table_write(struct map_encoder *encoder, const struct grid *grid,
                     const struct task *const *order, uint8_t *table, struct sm90_grid *parameters)
{
    struct sm90_task *entries = (struct sm90_task *)table;
    size_t used = map_aligned((size_t)grid->task_count * sizeof *entries);
    for (int32_t i = 0; i < grid->task_count; i++) {
        const struct annex *annex = &grid->annexes[order[i] - grid->tasks];
        write_entry(order[i], annex, parameters->cluster, &entries[i]);
        entries[i].maps_offset = (int32_t)used;
        const int result = write_tail(encoder, &entries[i], annex, table + used);
        if (result)
            return result;
        used += tail_bytes(order[i]);
    }
    choose_stages(entries, parameters);
    parameters->is_lean = are_lean(entries, grid->task_count);
    return 0;
}
