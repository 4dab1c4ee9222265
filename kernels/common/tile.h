/* The order of a grid's tiles. It compiles as C and as device code, so tests need no GPU. */
#ifndef KERNELS_COMMON_TILE_H
#define KERNELS_COMMON_TILE_H

#include "kernels/common/task.h"

#ifdef __CUDACC__
#define TILE_FUNCTION static __host__ __device__ __forceinline__
#else
#define TILE_FUNCTION static inline
#endif

/* A block of one group of D, and the range of k that it sums. Rows and k count from the start of
 * the whole operand. */
struct tile {
    int32_t group;
    int32_t row, rows, col, cols;
    int32_t k_start, depth; /* With no depth, A and B must not be read. */
    bool lone;              /* No other tile reads its part of B. */
    bool blank;             /* Rows past the last ragged-M group: zeros, with no epilogue. */
};

TILE_FUNCTION int32_t tile_min(int32_t a, int32_t b)
{
    return a < b ? a : b;
}

/* How many pieces of `piece` cover `length`. */
TILE_FUNCTION int32_t tile_cover(int32_t length, int32_t piece)
{
    return (int32_t)(((uint32_t)length + (uint32_t)piece - 1) / (uint32_t)piece);
}

/* Whether the epilogue only changes the sums' type. */
TILE_FUNCTION bool task_is_plain(const struct task *task)
{
#define X(NAME, field, ...) &&!task->field.data
    return task->alpha == 1 && !task->carry.data EPILOGUE_OPERANDS(X) &&
           task->activation == ACTIVATION_NONE;
#undef X
}

/* Exact, except for ragged M, where each stretch may or may not end in a short strip. */
TILE_FUNCTION int64_t tile_count(const struct task *task)
{
    if (task->ragged != RAGGED_M)
        return (int64_t)task->strips * task->across * task->groups;
    const int64_t strips = tile_cover(task->m, task->tile_rows);
    return (strips + tile_min(task->groups, task->m)) * task->across;
}

/* The index of the task that holds tile `number` of the grid, looking from task `low` on. */
TILE_FUNCTION int32_t tile_task(const struct task_table *table, int32_t low, int32_t number)
{
    for (int32_t high = table->task_count - 1; low < high;) {
        const int32_t middle = (low + high + 1) / 2;
        if (table->tasks[middle].first_tile <= number)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* A quotient of numbers that are not negative. A GPU takes a hundred cycles to divide, and here the
 * answer is often 0 or the divisor 1. */
TILE_FUNCTION int32_t tile_divide(int32_t a, int32_t b)
{
    return a < b ? 0 : b <= 1 ? a : (int32_t)((uint32_t)a / (uint32_t)b);
}

/* A strip is a row of tiles. */
struct strips {
    int32_t count, height, in_band;
};

/* Strips are of nearly one height, and so are bands, since a sliver would read as much of B as a
 * full one. */
TILE_FUNCTION struct strips tile_strips(const struct task *task, int32_t rows)
{
    struct strips strips;
    strips.count = tile_divide(rows - 1, task->tile_rows) + 1;
    strips.height = (tile_divide(rows - 1, strips.count) / TILE_ROW_STEP + 1) * TILE_ROW_STEP;
    const int32_t bands = tile_divide(strips.count - 1, task->band_strips) + 1;
    strips.in_band = tile_divide(strips.count - 1, bands) + 1;
    return strips;
}

/* Places tile `index` of the rows [start, start + rows). Tiles go down a band of strips and then
 * across it, so that those in flight share their operands in L2. */
TILE_FUNCTION void tile_place(const struct task *task, struct strips strips, int32_t start,
                              int32_t rows, int32_t index, struct tile *tile)
{
    const int32_t band = tile_divide(index, task->across * strips.in_band);
    const int32_t band_top = band * strips.in_band;
    const int32_t band_strips = tile_min(strips.in_band, strips.count - band_top);
    const int32_t in_band = index - band_top * task->across;
    const int32_t step = tile_divide(in_band, band_strips);
    const int32_t top = (band_top + in_band - step * band_strips) * strips.height;

    tile->lone = strips.count == 1;
    tile->row = start + top;
    tile->rows = tile_min(strips.height, rows - top);
    tile->col = (band % 2 ? task->across - 1 - step : step) * task->tile_cols;
    tile->cols = tile_min(task->tile_cols, task->n - tile->col);
}

TILE_FUNCTION bool tile_locate_ragged_m(const struct task *task, int32_t index, struct tile *tile)
{
    const int32_t strip = tile_divide(index, task->across);
    int32_t low = 0;
    for (int32_t high = task->groups; low < high;) {
        const int32_t middle = (low + high) / 2;
        if (task->stretches[middle].strips_end <= strip)
            low = middle + 1;
        else
            high = middle;
    }
    const struct stretch stretch = task->stretches[low];
    if (stretch.strips_end <= strip)
        return false;

    const struct strips strips = tile_strips(task, stretch.size);
    const int32_t first = (stretch.strips_end - strips.count) * task->across;
    tile_place(task, strips, stretch.start, stretch.size, index - first, tile);
    tile->blank = low == task->groups;
    tile->group = tile->blank ? 0 : low;
    tile->k_start = 0;
    tile->depth = tile->blank ? 0 : task->k;
    return true;
}

/* Finds tile `index` of a task. False when ragged M's sizes left it, and all after it, unused. */
TILE_FUNCTION bool tile_locate(const struct task *task, int32_t index, struct tile *tile)
{
    if (task->ragged == RAGGED_M)
        return tile_locate_ragged_m(task, index, tile);

    const struct strips strips = {task->strips, task->tile_rows, task->band_strips};
    const int32_t per_group = task->strips * task->across;
    const int32_t turn = tile_divide(index, per_group);
    tile_place(task, strips, 0, task->m, index - turn * per_group, tile);
    tile->blank = false;
    if (task->ragged == RAGGED_K) {
        const struct stretch stretch = task->stretches[turn];
        tile->group = stretch.group;
        tile->k_start = stretch.start;
        tile->depth = task->k ? stretch.size : 0;
    } else {
        tile->group = turn;
        tile->k_start = turn * task->split_depth;
        tile->depth = tile_min(task->split_depth, task->k - tile->k_start);
    }
    return true;
}

/* Where the tile's B starts, in elements from task->b.data. */
TILE_FUNCTION int64_t tile_b_offset(const struct task *task, const struct tile *tile)
{
    return task->b_offsets ? task->b_offsets[tile->group] : tile->group * task->b.group_stride;
}

#endif
