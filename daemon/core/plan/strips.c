#include "daemon/core/plan/strips.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    PASS_START_NS = 3000,
    CACHE_LINE_BYTES = 64,
    ROUTE_INDEX_BYTES = 512, /* A route is bound by latency. This is what an index is worth. */
    SELECT_SWEEPS = 4,       /* Over the scores, where many of them are better than those kept... */
    SELECT_KEPT_BYTES = 256  /* ...and what it is then worth to sort one. */
};

/* An element that has a cache line to itself costs the whole line. */
static uint64_t weigh_element_bytes(const struct pass *pass)
{
    const bool is_scattered =
        pass->to.cols * (int64_t)element_size(pass->to.type) < CACHE_LINE_BYTES ||
        llabs(pass->to.col_stride) > 1 || llabs(pass->from.col_stride) > 1;
    const uint64_t size_bytes = pass_element_bytes(pass);
    return is_scattered ? size_bytes * CACHE_LINE_BYTES / element_size(pass->to.type) : size_bytes;
}

/* A pass counts what it reads and what it writes, where a copy counts them as one. */
static uint64_t bytes_per_ns(const struct device *device)
{
    return 2 * device->copy_bytes_per_ns;
}

static uint64_t step_bytes(const struct device *device)
{
    return device->quantum_ns * 2 / 3 * bytes_per_ns(device);
}

/* These two give the bytes that the step moves. */
static uint64_t cut(const struct device *device, const struct cursor *at, struct step *step)
{
    const struct matrix all = step->pass.to;
    const uint64_t element_bytes = weigh_element_bytes(&step->pass);
    const int64_t elements = (int64_t)(step_bytes(device) / element_bytes) + 1;
    const int64_t rows = MIN(MAX(elements / all.cols, 1), all.rows - at->row);
    const int64_t cols = MIN(elements, all.cols - at->col);
    pass_narrow(&step->pass, at->row, at->col, rows, cols);
    step->next.col = (at->col + cols) % all.cols;
    step->next.row += step->next.col ? 0 : rows;
    step->is_last = step->next.row == all.rows;
    return (uint64_t)(rows * cols) * element_bytes;
}

/* Those of a row that a select is likely to read. Scores in no order beat a bar k times in as many
 * as have been seen. */
static uint64_t count_scores(const struct pass *pass)
{
    const int64_t all = pass->from.cols;
    if (!pass->sieve.bars || pass->first_id == 0)
        return (uint64_t)all;
    return (uint64_t)MIN(all, all * pass->to.cols * SIEVE_ROWS * SIEVE_COLS / pass->first_id);
}

static uint64_t cut_select(const struct device *device, const struct cursor *at, struct step *step)
{
    const struct matrix all = step->pass.to;
    const uint64_t row_bytes = SELECT_SWEEPS * count_scores(&step->pass) * element_size(all.type) +
                               SELECT_KEPT_BYTES * (uint64_t)all.cols;
    const int64_t grain = step->pass.sieve.bars ? SIEVE_ROWS : 1;
    const int64_t rows =
        MIN(roundup((int64_t)(step_bytes(device) / row_bytes) + 1, grain), all.rows - at->row);
    pass_narrow(&step->pass, at->row, 0, rows, all.cols);
    step->next.row += rows;
    step->is_last = step->next.row == all.rows;
    return (uint64_t)rows * row_bytes;
}

static uint64_t weigh_route_bytes(const struct pass *pass, const struct device *device)
{
    const uint64_t indices = (uint64_t)(pass->indices.rows * pass->indices.cols);
    return indices * (device->is_host ? CACHE_LINE_BYTES : ROUTE_INDEX_BYTES);
}

void strips_cut(const struct device *device, const struct cursor *at, struct step *step)
{
    const enum pass_kind kind = step->pass.kind;
    step->kind = STEP_PASS;
    step->next = *at;
    step->is_last = true;
    step->rows_done = 0;
    const uint64_t size_bytes = kind == PASS_ROUTE    ? weigh_route_bytes(&step->pass, device)
                                : kind == PASS_SELECT ? cut_select(device, at, step)
                                                      : cut(device, at, step);
    step->cost_ns = PASS_START_NS + size_bytes / bytes_per_ns(device);
}

void strips_peek(const struct placement *placement, const struct passage *passage,
                 const struct cursor *at, struct step *step)
{
    placement_pass(placement, passage, &step->pass);
    strips_cut(placement->plan->device, at, step);
}
