#include "kernels/plan.h"

#include "kernels/portable/portable.h"
#include "kernels/sm90/split.h"
#include "kernels/sm90/tiling.h"
#include "kernels/tile.h"

enum {
    SLICE_NS = 200000,
    SLICE_STEP = 256, /* The side of the largest tile, which takes two multiprocessors. */
    SHORT_ROWS = 128, /* Problems up to this tall are all planned as if they were this tall. */
    MEMORY_BYTES_PER_NS = 27 /* For each multiprocessor: between an H100 and an H200. */
};

static bool on_sm90(const struct gpu_model *gpu, const struct problem *problem)
{
    return gpu->hopper && sm90_input_of(problem) != SM90_INPUT_COUNT;
}

struct layout_rule plan_layout(const struct gpu_model *gpu, const struct problem *problem,
                               enum operand operand)
{
    return on_sm90(gpu, problem) ? sm90_layout(problem, operand)
                                 : portable_layout(problem, operand);
}

/* What a multiply-add takes one multiprocessor, as measured on an H100. */
static double product_ns(const struct gpu_model *gpu, const struct problem *problem)
{
    const double size = (double)element_size(problem->a.type);
    if (on_sm90(gpu, problem))
        return size * (1.0 / 5600);
    if (problem->a.type == ELEMENT_F64 || (problem->a.type == ELEMENT_F32 && !problem->tf32))
        return 1.0 / 185;
    return size == 4 ? 1.0 / 550 : 1.0 / 1100;
}

static double cost_with_rows(const struct gpu_model *gpu, const struct problem *problem,
                             int64_t rows)
{
    const double m = (double)rows, n = (double)problem->d.cols;
    const double k = problem->a.data ? (double)problem->a.cols : 0;
    const double groups = problem->ragged == RAGGED_NONE ? 1 : (double)problem->sizes.cols;
    const double weights = problem->ragged == RAGGED_M ? (groups < m ? groups : m) : 1;
    const double outputs = (problem->ragged == RAGGED_K ? groups : 1) * (problem->c.data ? 2 : 1);
    const double bytes = (m + weights * n) * k * (double)element_size(problem->a.type) +
                         outputs * m * n * (double)element_size(problem->d.type);
    const double moving = bytes * (1.0 / MEMORY_BYTES_PER_NS);
    const double multiplying = m * n * k * product_ns(gpu, problem);
    return (moving > multiplying ? moving : multiplying) / gpu->multiprocessors;
}

uint64_t plan_cost_ns(const struct gpu_model *gpu, const struct problem *problem)
{
    /* Even the smallest problem holds a multiprocessor for a few microseconds. */
    const double cost = 20 + cost_with_rows(gpu, problem, problem->d.rows);
    return cost < 1e18 ? (uint64_t)cost : UINT64_C(1000000000000000000);
}

static int64_t cover(int64_t length, int64_t piece)
{
    return (length + piece - 1) / piece;
}

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t planned_rows(const struct problem *problem)
{
    return problem->d.rows < SHORT_ROWS ? SHORT_ROWS : problem->d.rows;
}

/* The block of at most `budget` tiles that covers `down` by `across` in the fewest pieces, and of
 * those the squarest, which reads the least. */
static struct slice_shape choose_block(int64_t down, int64_t across, int64_t budget)
{
    struct slice_shape best = {1, 1, 0};
    int64_t fewest = INT64_MAX;
    for (int64_t side = 1; side * side <= budget; side++) {
        for (int turn = 0; turn < 2; turn++) {
            const int64_t rows = smaller(turn ? side : budget / side, down);
            const int64_t cols = smaller(turn ? budget / side : side, across);
            const int64_t pieces = cover(down, rows) * cover(across, cols);
            if (pieces <= fewest) {
                fewest = pieces;
                best.rows = cover(down, cover(down, rows));
                best.cols = cover(across, cover(across, cols));
            }
        }
    }
    return best;
}

struct slice_shape plan_slice(const struct gpu_model *gpu, const struct problem *problem)
{
    const int64_t m = problem->d.rows, n = problem->d.cols, k = problem->a.cols;
    const double slices = cost_with_rows(gpu, problem, planned_rows(problem)) / SLICE_NS;
    if (slices <= 1.5)
        return (struct slice_shape){m, n, k};

    const bool dense = problem->ragged == RAGGED_NONE;
    const int64_t down = problem->ragged == RAGGED_M ? 1 : cover(m, SLICE_STEP);
    const int64_t across = cover(n, SLICE_STEP);
    const double tile_share = slices / (double)(down * across);

    /* A column of ragged tiles spans many groups, so it is taken to be a wave by itself. */
    const int64_t sharers = problem->a.type == ELEMENT_F64 ? 4 : 2; /* Multiprocessors to a tile. */
    const int64_t wave = dense ? cover(gpu->multiprocessors - sharers + 1, sharers) : 1;
    const int64_t waves = (int64_t)(1 / (tile_share * (double)wave) + 0.25);
    const struct slice_shape block = choose_block(down, across, (waves ? waves : 1) * wave);

    struct slice_shape shape = {smaller(block.rows * SLICE_STEP, m),
                                smaller(block.cols * SLICE_STEP, n), k};
    if (problem->ragged == RAGGED_M)
        shape.rows = m;

    /* A cut in k costs a pass over the raw sums, so a block may run somewhat long instead. */
    const double block_share = tile_share * (double)(block.rows * block.cols);
    if (dense && block_share > 2)
        shape.depth =
            smaller(cover(cover(k, (int64_t)block_share), SPLIT_DEPTH_STEP) * SPLIT_DEPTH_STEP, k);
    return shape;
}

/* A split costs a second kernel and a pass over its sums, so it pays where a few tiles would each
 * run long, and no others fill the GPU. The figures count the bytes of one row's k. */
uint32_t plan_summation(const struct gpu_model *gpu, const struct problem *problem)
{
    enum {
        UNSPLIT_BYTES = 5120,
        UNSPLIT_BYTES_PER_TILE = 128,
        LEAST_SPLIT_BYTES = 1536
    };
    const int64_t size = (int64_t)element_size(problem->a.type);
    if (problem->ragged != RAGGED_NONE || problem->a.cols * size <= UNSPLIT_BYTES)
        return 0;
    struct slice_shape slice = plan_slice(gpu, problem);
    slice.rows = slice.rows < SHORT_ROWS ? SHORT_ROWS : slice.rows;
    const int64_t tiles = cover(slice.rows, SHORT_ROWS) * cover(slice.cols, 128);
    if (2 * tiles > gpu->multiprocessors ||
        slice.depth * size <= UNSPLIT_BYTES + UNSPLIT_BYTES_PER_TILE * tiles)
        return 0;

    /* Past 16 splits, smaller tiles are the cheaper way to more blocks. */
    const int64_t most = tiles < 4 ? 64 / tiles : 16;
    if (on_sm90(gpu, problem))
        return sm90_split_depth(gpu, problem->a.type, slice, (int32_t)most);

    const int64_t filling = smaller(gpu->multiprocessors * 6 / 7 / tiles, most);
    const int64_t splits = smaller(filling, slice.depth * size / LEAST_SPLIT_BYTES);
    if (splits < 3)
        return 0;
    return (uint32_t)(cover(cover(slice.depth, splits), SPLIT_DEPTH_STEP) * SPLIT_DEPTH_STEP);
}
