/* The planning half of portable's row. */
#include "kernels/common/tile.h"
#include "kernels/family.h"
#include "kernels/portable/kernel/start.h"

enum {
    LARGE_TILE_COST = 4, /* A large tile is eight small ones, and takes about as long as four. */
    LEAST_SPLIT_BYTES = 1536 /* Of one row's k. */
};

// clang-format off
#define BOTH_SHAPES(TYPE, type) \
    {FAMILY_PORTABLE, ARITHMETIC_##TYPE, PORTABLE_LARGE, "portable-" type "-128x128"}, \
    {FAMILY_PORTABLE, ARITHMETIC_##TYPE, PORTABLE_SMALL, "portable-" type "-32x64"}
// clang-format on

static const struct variant variants[] = {
    BOTH_SHAPES(BF16, "bf16"),
    BOTH_SHAPES(F16, "f16"),
    BOTH_SHAPES(FP8, "fp8"),
    BOTH_SHAPES(INT8, "int8"),
    BOTH_SHAPES(TF32, "tf32"),
    BOTH_SHAPES(F32, "f32"),
    BOTH_SHAPES(F64, "f64"),
    BOTH_SHAPES(CODED_BF16, "coded-bf16"),
    BOTH_SHAPES(CODED_F16, "coded-f16"),
    BOTH_SHAPES(SCALED_FP8, "scaled-fp8"),
};

static struct layout_rule layout(const struct problem *problem, enum operand operand)
{
    if (arithmetic_of(problem) == ARITHMETIC_F32)
        return (struct layout_rule){true, true, sizeof(float)};

    const bool is_a = operand == OPERAND_A;
    if (problem->has_block_scales)
        return (struct layout_rule){.row_major = is_a, .column_major = !is_a, .align_bytes = 16};

    /* The others load 16 bytes at a time and a group may start anywhere, so the ragged dimension
     * cannot be the contiguous one. */
    const bool rows_cut = problem->ragged == (is_a ? RAGGED_M : RAGGED_K);
    const bool cols_cut = is_a && problem->ragged == RAGGED_K;
    return (struct layout_rule){
        .row_major = !cols_cut, .column_major = !rows_cut, .align_bytes = 16};
}

static uint32_t summation(const struct gpu_model *gpu, const struct problem *problem,
                          struct slice_shape slice, int32_t most_splits)
{
    const int32_t tiles = tile_cover((int32_t)slice.rows, PORTABLE_LARGE_ROWS) *
                          tile_cover((int32_t)slice.cols, PORTABLE_LARGE_COLS);
    const int32_t filling = tile_min(gpu->multiprocessors * 6 / 7 / tiles, most_splits);
    const int32_t splits =
        tile_min(filling, (int32_t)(slice.depth * (int64_t)element_size(problem->a.type) /
                                    LEAST_SPLIT_BYTES));
    if (splits < 3)
        return 0;
    const int32_t depth = tile_cover((int32_t)slice.depth, splits);
    return (uint32_t)tile_cover(depth, SPLIT_DEPTH_STEP) * SPLIT_DEPTH_STEP;
}

/* The tiles on the busiest multiprocessor, if ragged groups are of one size. */
static int64_t count_rounds(const struct gpu_model *gpu, const struct problem *problem,
                            struct portable_tile tile)
{
    int32_t rows = (int32_t)problem->d.rows, groups = 1;
    if (problem->ragged != RAGGED_NONE)
        groups = (int32_t)problem->sizes.cols;
    else if (problem->summation > 0 && problem->a.cols > 0)
        groups = tile_cover((int32_t)problem->a.cols, (int32_t)problem->summation);
    if (problem->ragged == RAGGED_M)
        rows = tile_cover(rows, groups);
    const int64_t tiles = (int64_t)groups * tile_cover(rows, tile.rows) *
                          tile_cover((int32_t)problem->d.cols, tile.cols);
    return (tiles + gpu->multiprocessors - 1) / gpu->multiprocessors;
}

static int shape(const struct gpu_model *gpu, const struct problem *problem)
{
    const int64_t large = count_rounds(gpu, problem, portable_tiles[PORTABLE_LARGE]);
    const int64_t small = count_rounds(gpu, problem, portable_tiles[PORTABLE_SMALL]);
    return large * LARGE_TILE_COST <= small ? PORTABLE_LARGE : PORTABLE_SMALL;
}

const struct family portable_family = {
    .variants = variants,
    .variant_count = sizeof variants / sizeof *variants,
    .product_ns = {[ARITHMETIC_BF16] = 1.0 / 1100,
                   [ARITHMETIC_F16] = 1.0 / 1100,
                   [ARITHMETIC_FP8] = 1.0 / 1100,
                   [ARITHMETIC_INT8] = 1.0 / 1100,
                   [ARITHMETIC_TF32] = 1.0 / 550,
                   [ARITHMETIC_F32] = 1.0 / 185,
                   [ARITHMETIC_F64] = 1.0 / 185,
                   [ARITHMETIC_CODED_BF16] = 1.0 / 550,
                   [ARITHMETIC_CODED_F16] = 1.0 / 550,
                   [ARITHMETIC_SCALED_FP8] = 1.0 / 800},
    .decode_ns = 0.15,
    .stage_wait_ns = 600,
    .block_rows = PORTABLE_LARGE_ROWS,
    .layout = layout,
    .summation = summation,
    .shape = shape,
};
