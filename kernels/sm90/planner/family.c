/* The planning half of sm90's row. */
#include "kernels/sm90/planner/codes.h"
#include "kernels/sm90/planner/shapes.h"
#include "kernels/sm90/planner/split.h"

// clang-format off
#define VARIANT(TYPE, type, SHAPE, shape) \
    {FAMILY_SM90, ARITHMETIC_##TYPE, SM90_##SHAPE, "sm90-" type "-" shape}
#define HALVES(...) VARIANT(BF16, "bf16", __VA_ARGS__), VARIANT(F16, "f16", __VA_ARGS__)
#define EACH_TYPE(...) \
    HALVES(__VA_ARGS__), VARIANT(FP8, "fp8", __VA_ARGS__), VARIANT(INT8, "int8", __VA_ARGS__), \
    VARIANT(TF32, "tf32", __VA_ARGS__), VARIANT(SCALED_FP8, "scaled-fp8", __VA_ARGS__)
#define CODED(...) \
    VARIANT(CODED_BF16, "coded-bf16", __VA_ARGS__), VARIANT(CODED_F16, "coded-f16", __VA_ARGS__), \
    VARIANT(GATED_CODED_BF16, "gated-coded-bf16", __VA_ARGS__), \
    VARIANT(GATED_CODED_F16, "gated-coded-f16", __VA_ARGS__)

static const struct variant variants[] = {
    EACH_TYPE(128, "128"),
    EACH_TYPE(64, "64"),
    EACH_TYPE(128_1X2, "128-1x2"),
    EACH_TYPE(128_2X1, "128-2x1"),
    EACH_TYPE(128_4X1, "128-4x1"),
    EACH_TYPE(64_1X4, "64-1x4"),
    EACH_TYPE(128_1X4, "128-1x4"),
    HALVES(192_1X2, "192-1x2"),
    HALVES(192_2X1, "192-2x1"),
    CODED(128, "128"),
    CODED(SLIM, "slim"),
    VARIANT(GATED_BF16, "gated-bf16", 128, "128"),
    VARIANT(GATED_F16, "gated-f16", 128, "128"),
};
// clang-format on

/* Each consumer's codes are a box of their own, which needs lines along k. D leaves by TMA, and
 * the gatherer has 32 bits for A's stride. */
static bool takes_gate(const struct problem *problem)
{
    const struct problem other = problem_of_gate(problem);
    if (problem->d.cols * (int64_t)element_size(problem->d.type) % SM90_ALIGN_BYTES != 0 ||
        problem->a.row_stride > INT32_MAX)
        return false;
    return !problem->b_coding || (other.b_coding->terms.format == problem->b_coding->terms.format &&
                                  !format_traits(other.b_coding->terms.format)->is_transposed &&
                                  sm90_reads_codes(&other));
}

static bool takes(const struct problem *problem)
{
    return (!problem->b_coding || sm90_reads_codes(problem)) &&
           (!problem->gate.is_there || takes_gate(problem));
}

/* A group may start at any element and TMA's lines may not, so they cross the ragged dimension
 * where wgmma allows it. It reads all but plain 16-bit data with k contiguous. */
static struct layout_rule layout(const struct problem *problem, enum operand operand)
{
    const bool is_a = operand == OPERAND_A;
    const bool transposable = element_size(problem->a.type) == 2 && !problem->b_coding;
    if (is_a && problem->gate.is_there)
        return (struct layout_rule){.row_major = true, .align_bytes = SM90_ALIGN_BYTES};
    const bool k_major = !transposable || problem->ragged != RAGGED_K;
    const bool transposed = transposable && !(is_a && problem->ragged == RAGGED_M);
    return (struct layout_rule){.row_major = is_a ? k_major : transposed,
                                .column_major = is_a ? transposed : k_major,
                                .align_bytes = SM90_ALIGN_BYTES};
}

const struct family sm90_family = {
    .variants = variants,
    .variant_count = sizeof variants / sizeof *variants,
    .product_ns = {[ARITHMETIC_BF16] = 2.0 / 5600,
                   [ARITHMETIC_F16] = 2.0 / 5600,
                   [ARITHMETIC_FP8] = 1.0 / 5600,
                   [ARITHMETIC_INT8] = 1.0 / 5600,
                   [ARITHMETIC_TF32] = 4.0 / 5600,
                   [ARITHMETIC_CODED_BF16] = 2.0 / 5600,
                   [ARITHMETIC_CODED_F16] = 2.0 / 5600,
                   [ARITHMETIC_SCALED_FP8] = 1.0 / 5600,
                   [ARITHMETIC_GATED_BF16] = 2.0 / 5600,
                   [ARITHMETIC_GATED_F16] = 2.0 / 5600,
                   [ARITHMETIC_GATED_CODED_BF16] = 2.0 / 5600,
                   [ARITHMETIC_GATED_CODED_F16] = 2.0 / 5600},
    .decode_ns = 0.035,
    .stage_wait_ns = 200,
    .block_rows = SM90_MAX_ROWS,
    .takes = takes,
    .layout = layout,
    .summation = sm90_split_depth,
};
