#include "kernels/planner.h"

#include "kernels/common/tile.h"

enum {
    SLICE_NS = 200000,
    LONGEST_RAGGED_SLICES = 3, /* A ragged piece may take this long, to be spared a finer cut. */
    SLICE_STEP = 256,          /* The side of the largest tile, which takes two multiprocessors. */
    SHORT_ROWS = 128, /* Problems up to this tall are all planned as if they were this tall. */
    MEMORY_BYTES_PER_NS = 27 /* For each multiprocessor: between an H100 and an H200. */
};

struct layout_rule planner_layout(const struct gpu_model *gpu, const struct problem *problem,
                                  enum operand operand)
{
    return families[family_of(gpu, problem)]->layout(problem, operand);
}

static double cost_with_rows(const struct gpu_model *gpu, const struct problem *problem,
                             int64_t rows)
{
    const struct family *family = families[family_of(gpu, problem)];
    const double m = (double)rows, n = (double)(problem->d.cols << problem->gate.is_there);
    const double k = problem->a.data ? (double)problem->a.cols : 0;
    const double groups = problem->ragged == RAGGED_NONE ? 1 : (double)problem->sizes.cols;
    const double weights = problem->ragged == RAGGED_M ? (groups < m ? groups : m) : 1;
    const double outputs = (problem->ragged == RAGGED_K ? groups : 1) * (problem->c.data ? 2 : 1);
    const double coded = problem->b_coding ? weights * n : 0;
    const double bytes = (m + weights * n - coded) * k * (double)element_size(problem->a.type) +
                         outputs * m * n * (double)element_size(problem->d.type);
    const double moving = bytes * (1.0 / MEMORY_BYTES_PER_NS) + coded * k * family->decode_ns;
    const double multiplying = m * n * k * family->product_ns[arithmetic_of(problem)];
    return (moving > multiplying ? moving : multiplying) / gpu->multiprocessors;
}

uint64_t planner_cost_ns(const struct gpu_model *gpu, const struct problem *problem)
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
    struct slice_shape best = {.rows = 1, .cols = 1};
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

static double count_slices(const struct gpu_model *gpu, const struct problem *problem)
{
    return cost_with_rows(gpu, problem, planned_rows(problem)) / SLICE_NS;
}

/* The largest block of D that is whole waves of `wave` tiles and takes about a slice's time, or one
 * wave if that takes longer. `*share` becomes its time in slices. */
static struct slice_shape cut_block(const struct gpu_model *gpu, const struct problem *problem,
                                    int64_t wave, double *share)
{
    const int64_t m = problem->d.rows, n = problem->d.cols, k = problem->a.cols;
    if ((*share = count_slices(gpu, problem)) <= 1.5)
        return (struct slice_shape){.rows = m, .cols = n, .depth = k};
    const int64_t down = problem->ragged == RAGGED_M ? 1 : cover(m, SLICE_STEP);
    const int64_t across = cover(n, SLICE_STEP);
    const double tile_share = *share / (double)(down * across);
    const int64_t waves = (int64_t)(1 / (tile_share * (double)wave) + 0.25);
    const struct slice_shape block = choose_block(down, across, (waves ? waves : 1) * wave);
    *share = tile_share * (double)(block.rows * block.cols);
    return (struct slice_shape){
        .rows = problem->ragged == RAGGED_M ? m : smaller(block.rows * SLICE_STEP, m),
        .cols = smaller(block.cols * SLICE_STEP, n),
        .depth = k};
}

static int64_t wave_tiles(const struct gpu_model *gpu, const struct problem *problem)
{
    const int64_t sharers = problem->a.type == ELEMENT_F64 ? 4 : 2; /* Multiprocessors to a tile. */
    return cover(gpu->multiprocessors - sharers + 1, sharers);
}

static int64_t cut_depth(int64_t k, int64_t pieces)
{
    return smaller(cover(cover(k, pieces), SPLIT_DEPTH_STEP) * SPLIT_DEPTH_STEP, k);
}

/* A small tile is bound by the wait for each stage, which holds 128 bytes of k. */
static double tile_depth_ns(const struct gpu_model *gpu, const struct problem *problem)
{
    const struct family *family = families[family_of(gpu, problem)];
    const int64_t rows =
        problem->row_invariant ? family->block_rows : smaller(problem->d.rows, family->block_rows);
    const double computing =
        (double)(rows * smaller(problem->d.cols, 128)) * family->product_ns[arithmetic_of(problem)];
    const double waiting = family->stage_wait_ns / 128.0 * (double)element_size(problem->a.type);
    return !problem->a.data ? 0 : computing > waiting ? computing : waiting;
}

/* All of k, unless one tile would then take too long. */
static int64_t tile_depth(const struct gpu_model *gpu, const struct problem *problem)
{
    const int64_t k = problem->a.cols;
    const double slices = tile_depth_ns(gpu, problem) * (double)k / SLICE_NS;
    return slices > LONGEST_RAGGED_SLICES ? cut_depth(k, (int64_t)slices + 1) : k;
}

static struct slice_shape slice_dense(const struct gpu_model *gpu, const struct problem *problem)
{
    double share;
    struct problem piece = *problem;
    if (problem->row_invariant)
        piece.a.cols = tile_depth(gpu, problem);
    struct slice_shape shape = cut_block(gpu, &piece, wave_tiles(gpu, problem), &share);
    /* A cut in k costs a pass over the raw sums, so a block may run somewhat long instead. */
    if (share > 2 && !problem->row_invariant)
        shape.depth = cut_depth(shape.depth, (int64_t)share);
    return shape;
}

/* The shape alone says how long a block of D can take, whatever the sizes. Only where no block is
 * short enough must the sizes be known. */
static struct slice_shape slice_ragged(const struct gpu_model *gpu, const struct problem *problem)
{
    struct problem piece = *problem;
    piece.a.cols = tile_depth(gpu, problem);
    const bool is_deep = piece.a.cols < problem->a.cols;

    /* A column of ragged tiles spans many groups, so it is taken to be a wave by itself. */
    double share;
    struct slice_shape shape = cut_block(gpu, &piece, 1, &share);
    if (share > LONGEST_RAGGED_SLICES || (is_deep && problem->ragged == RAGGED_K)) {
        piece.ragged = RAGGED_NONE;
        shape = cut_block(gpu, &piece, wave_tiles(gpu, problem), &share);
        if (share > LONGEST_RAGGED_SLICES)
            shape = cut_block(gpu, &piece, wave_tiles(gpu, problem) / 2, &share);
        shape.by_groups = true;
    }
    shape.depth_ns = (float)tile_depth_ns(gpu, problem);
    return shape;
}

/* A gate costs what as many more columns would. */
static struct problem without_gate(const struct problem *problem)
{
    struct problem wide = *problem;
    wide.d.cols *= 2;
    wide.gate = (struct gate){0};
    return wide;
}

struct slice_shape planner_slice(const struct gpu_model *gpu, const struct problem *problem)
{
    const struct problem *plain = problem;
    struct problem wide;
    if (problem->gate.is_there) {
        wide = without_gate(problem);
        plain = &wide;
    }
    struct slice_shape shape = plain->ragged ? slice_ragged(gpu, plain) : slice_dense(gpu, plain);
    shape.cols >>= problem->gate.is_there;
    return shape;
}

/* Its k cannot be cut, since there is no carry for two sums. */
bool planner_gates(const struct gpu_model *gpu, const struct problem *problem)
{
    const struct problem wide = without_gate(problem);
    return element_size(problem->a.type) == 2 && family_of(gpu, problem) != FAMILY_PORTABLE &&
           problem->row_invariant && tile_depth(gpu, &wide) == problem->a.cols;
}

/* A split costs a second kernel and a pass over its sums, so it pays where a few tiles would each
 * run long, and no others fill the GPU. The figures count the bytes of one row's k, and
 * decoding takes about as long as twice the bytes would. */
uint32_t planner_summation(const struct gpu_model *gpu, const struct problem *problem)
{
    enum {
        UNSPLIT_BYTES = 5120,
        UNSPLIT_BYTES_PER_TILE = 128
    };
    const int64_t size = (int64_t)element_size(problem->a.type) * (problem->b_coding ? 2 : 1);
    if (problem->ragged || problem->row_invariant || problem->a.cols * size <= UNSPLIT_BYTES)
        return 0;
    struct slice_shape slice = planner_slice(gpu, problem);
    slice.rows = slice.rows < SHORT_ROWS ? SHORT_ROWS : slice.rows;
    const int64_t tiles = cover(slice.rows, SHORT_ROWS) * cover(slice.cols, 128);
    if (2 * tiles > gpu->multiprocessors ||
        slice.depth * size <= UNSPLIT_BYTES + UNSPLIT_BYTES_PER_TILE * tiles)
        return 0;

    /* Past 16 splits, smaller tiles are the cheaper way to more blocks. */
    const int64_t most = tiles < 4 ? 64 / tiles : 16;
    return families[family_of(gpu, problem)]->summation(gpu, problem, slice, (int32_t)most);
}
