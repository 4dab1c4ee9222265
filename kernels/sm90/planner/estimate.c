/* A grid is bound by its blocks, by L2's requests or by memory. The constants were fitted to rank
 * the timings of many tilings of 700 bf16 shapes on an H200. The tiling ranked first is on average
 * 2% slower than the best, and a time is right to about 10%. */
#include "kernels/sm90/planner/estimate.h"

#include <math.h>

#include "kernels/common/tile.h"

/* One stage of one block. */
static const float LEAST_STAGE_NS = 90;
static const float PANEL_ROW_NS = 1.24F, WIDE_PANEL_ROW_NS = 1.36F; /* On the tensor cores. */
static const float TALL_WIDE_PANEL_ROW_NS = 1.48F;                  /* In two instructions. */
static const float SHORT_PANEL_NS = 76, SHORT_PANEL_ROW_NS = 0.21F; /* Reading shared memory. */
static const float LINE_NS = 0.74F;                                 /* To ask for, or to receive. */

/* What a consumer adds to a stage and to a tile by decoding. These are from a profile, not fitted.
 */
static const float DECODE_NS = 250, DECODE_START_NS = 2500;

/* Blocks in no cluster load more slowly once over half the multiprocessors have one. */
static const float CROWDED_LINE_NS = 1.24F;

/* One tile, and one grid. */
static const float OUTPUT_NS = 920, OUTPUT_PANEL_ROW_NS = 1.36F;
static const float CLUSTER_DOUBLING_NS = 450;

/* The whole GPU. */
static const float L2_LINE_NS = 0.0122F, READ_LINE_NS = 0.024F, WRITE_ELEMENT_NS = 0.0006F;

struct totals {
    float blocks_ns, longest_ns, l2_ns, memory_ns;
    int64_t tiles;
    int32_t block_rows;
};

static float larger(float a, float b)
{
    return a > b ? a : b;
}

/* Two limits that are close slow each other, so this is a little above the larger. */
static float combined(float a, float b)
{
    return sqrtf(sqrtf(a * a * a * a + b * b * b * b));
}

/* What a line of this operand costs, against an aligned one. */
static float line_factor(const struct task_view *view, enum element type)
{
    const int64_t stride = view->row_stride == 1 ? view->col_stride : view->row_stride;
    const uint64_t bits = (uintptr_t)view->data | (uint64_t)stride * element_size(type);
    return bits % SM90_LINE_BYTES == 0 ? 1 : bits % 32 == 0 ? 1.2F : 1.6F;
}

bool sm90_has_split_lines(const struct task *task)
{
    return line_factor(&task->a, task->a_type) > 1 || line_factor(&task->b, task->b_type) > 1;
}

static float tile_ns(const struct sm90_cluster *cluster, float rows, float stages, float a_factor,
                     float b_factor, bool crowded, bool is_coded)
{
    const float cols = (float)cluster->block_cols, panels = cols / SM90_PANEL;
    const float wide_ns = 2 * rows > SM90_MAX_ROWS ? TALL_WIDE_PANEL_ROW_NS : WIDE_PANEL_ROW_NS;
    const float row_ns = cluster->block_cols == SM90_WIDE_COLS ? wide_ns : PANEL_ROW_NS;
    const float panel_ns = larger(row_ns * rows, SHORT_PANEL_NS + SHORT_PANEL_ROW_NS * rows);
    const float issued = a_factor * rows / (float)(1 << cluster->across) +
                         b_factor * cols / (float)(1 << cluster->down);
    const float load_ns =
        larger((crowded ? CROWDED_LINE_NS : LINE_NS) * issued, LINE_NS * (rows + cols));
    return stages * combined(larger(is_coded ? DECODE_NS + row_ns * rows : LEAST_STAGE_NS,
                                    panels * panel_ns),
                             load_ns) +
           OUTPUT_NS + OUTPUT_PANEL_ROW_NS * panels * rows + (is_coded ? DECODE_START_NS : 0);
}

/* Ragged groups are taken to be of one size. */
static void add_task(struct totals *totals, struct sm90_tiling tiling, const struct task *task,
                     int64_t uncrowded_tiles)
{
    const struct sm90_cluster *cluster = &sm90_shapes[tiling.shape];
    const int32_t groups =
        task->ragged == RAGGED_M ? tile_min(task->groups, task->m) : task->groups;
    const int32_t rows = task->ragged == RAGGED_M ? task->m / groups : task->m;
    const int32_t depth = task->ragged == RAGGED_K ? task->k / groups : task->split_depth;
    const int32_t strips = tile_divide(rows - 1, tiling.max_rows << cluster->down) + 1;
    const int32_t across = tile_cover(task->n, sm90_tile_cols(cluster, task));
    const int32_t block_rows =
        ((tile_divide(rows - 1, strips) >> cluster->down) / TILE_ROW_STEP + 1) * TILE_ROW_STEP;

    const float stages = (float)depth * (float)element_size(task->a_type) / SM90_LINE_BYTES;
    const float a_factor = line_factor(&task->a, task->a_type);
    const bool is_coded = arithmetic_is_coded(task->arithmetic);
    const float b_factor = is_coded ? 0.5F : line_factor(&task->b, task->b_type);
    const int32_t row_step = is_coded ? SM90_CODED_ROW_STEP : TILE_ROW_STEP;
    const int64_t tiles = (int64_t)groups * strips * across;
    const bool crowded = cluster->across + cluster->down == 0 && tiles > uncrowded_tiles;
    const float ns = tile_ns(cluster, (float)(tile_cover(block_rows, row_step) * row_step), stages,
                             a_factor, b_factor, crowded, is_coded);
    const float m = (float)rows, n = (float)task->n, all_stages = (float)groups * stages;
    const float outputs = task->ragged == RAGGED_NONE ? 1 : (float)groups; /* Splits stay in L2. */

    totals->tiles += tiles;
    totals->blocks_ns += (float)tiles * ns;
    totals->longest_ns = larger(totals->longest_ns, ns);
    totals->l2_ns +=
        L2_LINE_NS * all_stages * (a_factor * m * (float)across + b_factor * n * (float)strips);
    totals->memory_ns += READ_LINE_NS * all_stages * (m + (is_coded ? n / 2 : n)) +
                         WRITE_ELEMENT_NS * outputs * m * n;
    totals->block_rows = block_rows > totals->block_rows ? block_rows : totals->block_rows;
}

struct sm90_estimate sm90_estimate(const struct gpu_model *gpu, struct sm90_tiling tiling,
                                   const struct task *tasks, int32_t count)
{
    struct totals totals = {0};
    for (int32_t i = 0; i < count; i++)
        add_task(&totals, tiling, &tasks[i], gpu->multiprocessors / 2 / count);

    const int32_t shift = sm90_shapes[tiling.shape].across + sm90_shapes[tiling.shape].down;
    const int32_t workers = sm90_workers(gpu, tiling.shape);
    const int64_t waves = (totals.tiles + workers - 1) / workers;
    const float blocks_ns =
        larger(totals.longest_ns, totals.blocks_ns / (float)totals.tiles * (float)waves);

    /* In microseconds, since a fourth power of nanoseconds could overflow. */
    const float us =
        combined(combined(blocks_ns / 1000, totals.l2_ns / 1000), totals.memory_ns / 1000);
    return (struct sm90_estimate){1000 * us + CLUSTER_DOUBLING_NS * (float)shift, waves,
                                  totals.block_rows};
}
