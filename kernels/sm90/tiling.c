#include "kernels/sm90/tiling.h"

#include "kernels/sm90/table.h"
#include "kernels/tile.h"

enum sm90_input sm90_input_of(const struct problem *problem)
{
    if (problem->a.type == ELEMENT_BF16)
        return SM90_BF16;
    if (problem->a.type == ELEMENT_F16)
        return SM90_F16;

    /* wgmma wants the other types k-major, and TMA cannot start a line at any element. */
    if (problem->ragged == RAGGED_K)
        return SM90_INPUT_COUNT;
    if (element_is_fp8(problem->a.type))
        return SM90_FP8;
    if (problem->a.type == ELEMENT_INT8)
        return SM90_INT8;
    return problem->a.type == ELEMENT_F32 && problem->tf32 ? SM90_TF32 : SM90_INPUT_COUNT;
}

/* A group may start at any element, so the ragged dimension is never the contiguous one. */
struct layout_rule sm90_layout(const struct problem *problem, enum operand operand)
{
    const bool is_a = operand == OPERAND_A;
    const bool k_major = problem->ragged != RAGGED_K;
    const bool transposed =
        element_size(problem->a.type) == 2 && !(is_a && problem->ragged == RAGGED_M);
    return (struct layout_rule){.row_major = is_a ? k_major : transposed,
                                .column_major = is_a ? transposed : k_major,
                                .align_bytes = SM90_ALIGN_BYTES};
}

int32_t sm90_workers(const struct gpu_model *gpu, enum sm90_width width)
{
    return width == SM90_PAIR ? gpu->multiprocessors / 2 : gpu->multiprocessors;
}

static int32_t width_cols(enum sm90_width width)
{
    return 2 * SM90_BLOCK_COLS >> width;
}

static int32_t whole_steps(int32_t rows)
{
    return tile_cover(rows, TILE_ROW_STEP) * TILE_ROW_STEP;
}

static float larger(float a, float b)
{
    return a > b ? a : b;
}

/* In cycles. */
static float stage_cycles(enum sm90_width width, int32_t rows)
{
    const float panels = width == SM90_NARROW ? 1 : 2, height = (float)rows;
    const float multiply = panels * larger(2 * height, 64 + height);
    const float load = 2.2F * (panels * SM90_PANEL + (width == SM90_PAIR ? 0.75F : 1) * height);
    return larger(multiply, load) + 0.15F * load;
}

static float estimate(const struct gpu_model *gpu, struct sm90_tiling tiling,
                      const struct task *tasks, int32_t count, int64_t *waves)
{
    float total = 0, longest = 0;
    int64_t tiles = 0;
    for (const struct task *task = tasks; task < tasks + count; task++) {
        const int32_t groups =
            task->ragged == RAGGED_M ? tile_min(task->groups, task->m) : task->groups;
        const int32_t rows = task->ragged == RAGGED_M ? task->m / groups : task->m;
        const int32_t depth = task->ragged == RAGGED_K ? task->k / groups : task->split_depth;
        const int32_t strips = tile_cover(rows, tiling.max_rows);
        const int32_t height = whole_steps(tile_cover(rows, strips));
        const float stages = (float)depth * (float)element_size(task->a_type) / SM90_LINE_BYTES;
        const float cycles =
            stages * stage_cycles(tiling.width, height) + 500 + 3.0F * (float)height;
        const int64_t own =
            (int64_t)groups * strips * tile_cover(task->n, width_cols(tiling.width));
        tiles += own;
        total += (float)own * cycles;
        longest = larger(longest, cycles);
    }
    const int32_t workers = sm90_workers(gpu, tiling.width);
    *waves = (tiles + workers - 1) / workers;
    return larger(longest, total / (float)tiles * (float)*waves) +
           (tiling.width == SM90_PAIR ? 800.0F : 0);
}

/* Few ragged groups are four times the mean, and shorter tiles leave room for more stages. */
static int32_t useful_rows(const struct task *task)
{
    const int32_t rows = tile_min(task->m, SM90_MAX_ROWS);
    if (task->ragged != RAGGED_M)
        return whole_steps(rows);
    const int32_t mean = tile_min(tile_cover(task->m, task->groups), SM90_MAX_ROWS);
    return whole_steps(tile_min(rows, tile_cover(mean, 16) * 64));
}

struct sm90_tiling sm90_choose(const struct gpu_model *gpu, const struct task *tasks, int32_t count)
{
    int32_t tallest = 0;
    for (int32_t i = 0; i < count; i++) {
        const int32_t rows = useful_rows(&tasks[i]);
        tallest = rows > tallest ? rows : tallest;
    }

    struct sm90_tiling best = {SM90_BLOCK, tallest};
    float best_cycles = 0;
    for (enum sm90_width width = SM90_PAIR; width < SM90_WIDTH_COUNT; width++) {
        int64_t waves = 0;
        for (int32_t rows = tallest; rows > 0 && waves < 8; rows -= TILE_ROW_STEP) {
            const struct sm90_tiling tiling = {width, rows};
            const float cycles = estimate(gpu, tiling, tasks, count, &waves);
            if (best_cycles == 0 || cycles < best_cycles) {
                best = tiling;
                best_cycles = cycles;
            }
        }
    }
    return best;
}

void sm90_tile(struct sm90_tiling tiling, struct task *task)
{
    const int32_t rows = whole_steps(tile_min(task->m, tiling.max_rows));
    task_tile(task, rows, width_cols(tiling.width), 2560);
}
