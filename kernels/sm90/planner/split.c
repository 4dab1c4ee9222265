#include "kernels/sm90/planner/split.h"

#include <string.h>

#include "kernels/common/tile.h"
#include "kernels/sm90/planner/estimate.h"
#include "kernels/sm90/planner/tiling.h"

enum {
    LEAST_SPLIT_BYTES = 1024, /* Of one row's k. */
    MEMO_BITS = 8,
    MEMO_ROW_STEP = 32
};

/* The second kernel, and each sum's trip through the scratch. */
static const float REDUCE_NS = 2200, REDUCE_SUM_NS = 0.0024F;

/* All that the answer depends on, with no padding. */
struct question {
    int32_t multiprocessors, type, arithmetic, m, n, k, most_splits;
};

/* Strides and the cards of one model differ, and the bits must not. So the operands are taken to
 * have no gaps, and the GPU to be a usual one. */
static float estimate_ns(const struct question *asked, int32_t depth)
{
    const struct gpu_model gpu = {.multiprocessors = asked->multiprocessors,
                                  .quads = asked->multiprocessors * 10 / 11 / SM90_MAX_CLUSTER};
    const struct task task = {.a = {.row_stride = asked->k, .col_stride = 1},
                              .b = {.row_stride = 1, .col_stride = asked->k},
                              .m = asked->m,
                              .n = asked->n,
                              .k = asked->k,
                              .groups = tile_cover(asked->k, depth),
                              .split_depth = depth,
                              .a_type = (uint8_t)asked->type,
                              .b_type = (uint8_t)asked->type,
                              .arithmetic = (uint8_t)asked->arithmetic};
    const float ns = sm90_estimate(&gpu, sm90_choose(&gpu, &task, 1), &task, 1).ns;
    const float sums = (float)task.groups * (float)task.m * (float)task.n;
    return task.groups == 1 ? ns : ns + REDUCE_NS + REDUCE_SUM_NS * sums;
}

static uint32_t search(const struct question *asked)
{
    static const int32_t choices[] = {2, 3, 4, 6, 8, 12, 16, 32, 64};
    uint32_t best = 0;
    float best_ns = estimate_ns(asked, asked->k);
    for (size_t i = 0; i < sizeof choices / sizeof *choices && choices[i] <= asked->most_splits;
         i++) {
        const int32_t depth =
            tile_cover(tile_cover(asked->k, choices[i]), SPLIT_DEPTH_STEP) * SPLIT_DEPTH_STEP;
        if ((size_t)depth * element_size((enum element)asked->type) < LEAST_SPLIT_BYTES)
            break;
        const float ns = estimate_ns(asked, depth);
        if (ns < best_ns) {
            best = (uint32_t)depth;
            best_ns = ns;
        }
    }
    return best;
}

/* The search takes some tens of microseconds, which is longer than a small product does. Weights
 * recur while m varies, so heights that are near each other share an answer. */
uint32_t sm90_split_depth(const struct gpu_model *gpu, const struct problem *problem,
                          struct slice_shape shape, int32_t most_splits)
{
    static _Thread_local struct memo {
        struct question question;
        uint32_t depth;
    } memos[1 << MEMO_BITS];
    const enum arithmetic arithmetic = arithmetic_of(problem);
    shape.rows = (int64_t)tile_cover((int32_t)shape.rows, MEMO_ROW_STEP) * MEMO_ROW_STEP;
    const struct question asked = {
        gpu->multiprocessors, (int32_t)problem->a.type, (int32_t)arithmetic, (int32_t)shape.rows,
        (int32_t)shape.cols,  (int32_t)shape.depth,     most_splits};
    const uint64_t key = (uint64_t)shape.rows << 44 ^ (uint64_t)shape.cols << 24 ^
                         (uint64_t)shape.depth << 4 ^ arithmetic;
    struct memo *memo = &memos[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MEMO_BITS)];
    if (memcmp(&memo->question, &asked, sizeof asked) != 0)
        *memo = (struct memo){asked, search(&asked)};
    return memo->depth;
}
