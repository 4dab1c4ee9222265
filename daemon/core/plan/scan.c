#include "daemon/core/plan/scan.h"

#include <sys/param.h>

#include "daemon/core/plan/slices.h"
#include "daemon/core/plan/strips.h"

/* A cursor's `group` counts these halves of blocks. Each waits for the one before, since they all
 * use the same scores. */
enum {
    HALF_PRODUCT,
    HALF_SELECT,
    HALF_COUNT
};

/* A block has at most so many times the columns of all before it, and so about as many times k of
 * a row's scores beat its bar. Where few are kept in all, a select costs more than those do. */
enum {
    GROWTH = 7,
    FAST_GROWTH = 31,
    FEW_KEPT = 256
};

static int64_t start_of(const struct scan *scan, int64_t block)
{
    const bool keeps_few = scan->values.rows * scan->values.cols <= FEW_KEPT;
    int64_t start = 0, cols = scan->first_cols;
    for (; block > 0 && cols < scan->block_cols; block--) {
        start += cols;
        cols = (keeps_few ? FAST_GROWTH : GROWTH) * start;
    }
    return MIN(start + block * scan->block_cols, scan->product.problem.d.cols);
}

static struct sieve place_sieve(const struct placement *placement, const struct scan *scan)
{
    return (struct sieve){placement_matrix(placement, &scan->bars, scan->bars_site).data,
                          placement_matrix(placement, &scan->marks, scan->marks_site).data,
                          (int32_t)scan->marks.row_stride, scan->smallest_first};
}

/* Gives the block's product, whose D is the start of the scores. */
static void place_block(const struct placement *placement, const struct scan *scan,
                        int64_t first_col, int64_t end_col, struct problem *block)
{
    placement_problem(placement, &scan->product, block);
    void *const scores = block->d.data;
    problem_narrow(block, AXIS_N, first_col, end_col - first_col);
    block->d.data = scores;
    if (first_col > 0)
        block->sieve = place_sieve(placement, scan);
}

static struct pass place_select(const struct placement *placement, const struct scan *scan,
                                int64_t first_col, const struct matrix *scores)
{
    return (struct pass){.kind = PASS_SELECT,
                         .to = placement_matrix(placement, &scan->values, scan->values_site),
                         .from = *scores,
                         .indices = placement_matrix(placement, &scan->ids, scan->ids_site),
                         .first_id = first_col,
                         .smallest_first = scan->smallest_first,
                         .sieve = place_sieve(placement, scan)};
}

void scan_peek(const struct placement *placement, const struct scan *scan, const struct cursor *at,
               struct step *step)
{
    const int64_t first_col = start_of(scan, at->group / HALF_COUNT);
    place_block(placement, scan, first_col, start_of(scan, at->group / HALF_COUNT + 1),
                &step->slice);
    if (at->group % HALF_COUNT == HALF_PRODUCT) {
        slices_cut(placement, &scan->product, scan->product.slice, at, step);
    } else {
        const struct matrix scores = step->slice.d;
        step->pass = place_select(placement, scan, first_col, &scores);
        strips_cut(placement->plan->device, at, step);
    }
    step->follows |= at->group > 0 && at->row == 0 && at->col == 0;
    step->rows_done = 0;
    if (step->is_last)
        step->next = (struct cursor){.index = at->index, .group = at->group + 1};
    step->is_last = start_of(scan, step->next.group / HALF_COUNT) == scan->product.problem.d.cols;
}
