#include "kernels/portable/portable.h"

#include "kernels/portable/variants.h"
#include "kernels/tile.h"

#define BOTH_SIZES(name)                                                                           \
    {name "-128x128", PORTABLE_LARGE_ROWS, PORTABLE_LARGE_COLS},                                   \
    {                                                                                              \
        name "-32x64", PORTABLE_SMALL_ROWS, PORTABLE_SMALL_COLS                                    \
    }

static const struct portable_variant variants[PORTABLE_VARIANT_COUNT] = {
    BOTH_SIZES("portable-bf16"), BOTH_SIZES("portable-f16"),  BOTH_SIZES("portable-fp8"),
    BOTH_SIZES("portable-int8"), BOTH_SIZES("portable-tf32"), BOTH_SIZES("portable-f32"),
    BOTH_SIZES("portable-f64"),
};

/* A large tile is eight small ones, and takes about as long as four. */
enum {
    LARGE_TILE_COST = 4
};

static enum portable_kind kind_of(const struct problem *problem)
{
    switch (problem->a.type) {
    case ELEMENT_BF16:
        return PORTABLE_BF16;
    case ELEMENT_F16:
        return PORTABLE_F16;
    case ELEMENT_INT8:
        return PORTABLE_INT8;
    case ELEMENT_F32:
        return problem->tf32 ? PORTABLE_TF32 : PORTABLE_F32;
    case ELEMENT_F64:
        return PORTABLE_F64;
    default:
        return PORTABLE_FP8;
    }
}

int portable_variant_count(void)
{
    return PORTABLE_VARIANT_COUNT;
}

const struct portable_variant *portable_variant(int variant)
{
    return &variants[variant];
}

bool portable_takes(int variant, const struct problem *problem)
{
    return variant / PORTABLE_SIZE_COUNT == (int)kind_of(problem);
}

/* The tiles on the busiest multiprocessor, if ragged groups are of one size. */
static int64_t count_rounds(const struct gpu_model *gpu, const struct problem *problem, int variant)
{
    int32_t rows = (int32_t)problem->d.rows, groups = 1;
    if (problem->ragged != RAGGED_NONE)
        groups = (int32_t)problem->sizes.cols;
    else if (problem->summation > 0 && problem->a.cols > 0)
        groups = tile_cover((int32_t)problem->a.cols, (int32_t)problem->summation);
    if (problem->ragged == RAGGED_M)
        rows = tile_cover(rows, groups);
    const int64_t tiles = (int64_t)groups * tile_cover(rows, variants[variant].tile_rows) *
                          tile_cover((int32_t)problem->d.cols, variants[variant].tile_cols);
    return (tiles + gpu->multiprocessors - 1) / gpu->multiprocessors;
}

int portable_choose(const struct gpu_model *gpu, const struct problem *problem)
{
    const int first = (int)kind_of(problem) * PORTABLE_SIZE_COUNT;
    const int large = first + PORTABLE_LARGE, small = first + PORTABLE_SMALL;
    return count_rounds(gpu, problem, large) * LARGE_TILE_COST <= count_rounds(gpu, problem, small)
               ? large
               : small;
}

struct layout_rule portable_layout(const struct problem *problem, enum operand operand)
{
    if (kind_of(problem) == PORTABLE_F32)
        return (struct layout_rule){true, true, sizeof(float)};

    /* The others load 16 bytes at a time and a group may start anywhere, so the ragged dimension
     * cannot be the contiguous one. */
    const bool is_a = operand == OPERAND_A;
    const bool rows_cut = problem->ragged == (is_a ? RAGGED_M : RAGGED_K);
    const bool cols_cut = is_a && problem->ragged == RAGGED_K;
    return (struct layout_rule){
        .row_major = !cols_cut, .column_major = !rows_cut, .align_bytes = 16};
}
