#include "daemon/core/steps.h"

#include <sys/param.h>

#include "daemon/core/staging.h"
#include "daemon/core/unit.h"

enum {
    /* A piece of a copy takes some 200 µs, over the bus or within the device. */
    BUS_BYTES_PER_NS = 40,
    DEVICE_BYTES_PER_NS = 1000,
    PIECE_NS = 200000,
    COPY_START_NS = 3000,

    /* A band of a column-major matrix is this tall at least, or its lines would be too short. */
    MIN_COLUMN_ROWS = 2048,
};

static bool is_banded(const struct task *task, const struct binding *binding)
{
    return task->has_problem && task->slice.rows < task->problem.d.rows &&
           binding->copy.groups == 1 &&
           (binding->operand == OPERAND_A || binding->operand == OPERAND_D);
}

/* The first binding from `index` on that the lane copies. */
static struct cursor seek(const struct task *task, enum lane lane, size_t index)
{
    for (; index < task->binding_count; index++) {
        const struct binding *binding = &task->bindings[index];
        const bool is_output = binding->operand == OPERAND_D;
        if (binding->staged && (lane == LANE_UPLOAD ? !is_output : is_output && binding->home))
            return (struct cursor){.index = index};
    }
    return (struct cursor){.done = true};
}

void steps_begin(struct task *task)
{
    struct cursor *next = task->progress.next;
    next[LANE_UPLOAD] = seek(task, LANE_UPLOAD, task->light ? SIZE_MAX : 0);
    next[LANE_DOWNLOAD] = seek(task, LANE_DOWNLOAD, task->light ? SIZE_MAX : 0);
    next[LANE_COMPUTE].done = !task->has_problem && !(task->light && task->staged_bytes);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        task->progress.rows_done[lane] = next[lane].done ? INT64_MAX : 0;
}

bool steps_are_taken(const struct task *task)
{
    const struct cursor *next = task->progress.next;
    return next[LANE_UPLOAD].done && next[LANE_COMPUTE].done && next[LANE_DOWNLOAD].done;
}

bool steps_are_chained(const struct task *task)
{
    return task->has_problem && task->slice.depth < task->problem.a.cols;
}

static struct copy copy_transposed(const struct copy *copy)
{
    return (struct copy){matrix_transposed(&copy->to), matrix_transposed(&copy->from)};
}

static struct matrix piece_of(const struct matrix *matrix, const struct cursor *at, int64_t groups,
                              int64_t rows)
{
    const struct matrix group = matrix_group(matrix, at->group);
    struct matrix piece = matrix_window(&group, at->row, 0, rows, matrix->cols);
    piece.groups = groups;
    piece.group_stride = matrix->group_stride;
    return piece;
}

/* The next piece of a binding's copy: some whole groups, or some rows of one. Unless the rows are
 * awaited in bands, a column-major matrix is cut into columns instead. */
static void peek_copy(const struct task *task, enum lane lane, struct step *step)
{
    const struct cursor *at = &task->progress.next[lane];
    const struct binding *binding = &task->bindings[at->index];
    const bool banded = is_banded(task, binding);
    const bool by_columns = binding->copy.cols > 1 && matrix_is_column_major(&binding->copy);
    const bool flip = !banded && (by_columns || binding->copy.rows == 1);
    const bool over_bus = binding->home == HOME_STREAM || binding->home == HOME_REGION;
    const int64_t rate = over_bus ? BUS_BYTES_PER_NS : DEVICE_BYTES_PER_NS;
    struct copy all = binding_copy(binding);
    all = flip ? copy_transposed(&all) : all;

    int64_t rows = rate * PIECE_NS / (all.to.cols * (int64_t)element_size(all.to.type)) + 1;
    if (banded && by_columns && rows < MIN_COLUMN_ROWS)
        rows = MIN_COLUMN_ROWS;
    const int64_t groups =
        rows < all.to.rows ? 1 : MIN(rows / all.to.rows, all.to.groups - at->group);
    rows = MIN(rows, all.to.rows - at->row);
    step->copy =
        (struct copy){piece_of(&all.to, at, groups, rows), piece_of(&all.from, at, groups, rows)};
    step->copy = flip ? copy_transposed(&step->copy) : step->copy;
    step->cost_ns = COPY_START_NS + matrix_bytes(&step->copy.to) / (uint64_t)rate;

    step->next = (struct cursor){.index = at->index, .group = at->group, .row = at->row + rows};
    step->rows_needed = banded ? step->next.row : INT64_MAX;
    step->rows_done = banded ? step->next.row : 0;
    if (step->next.row == all.to.rows)
        step->next = (struct cursor){.index = at->index, .group = at->group + groups};
    if (step->next.group == all.to.groups)
        step->next = seek(task, lane, at->index + 1);
}

/* Every piece of k but the last only adds to the raw sums. */
static void carry_sums(const struct task *task, bool is_first, bool is_last, struct problem *slice)
{
    struct matrix sums = staging_carry(task);
    sums.data = task->scratch.data + task->carry_offset;
    sums = matrix_window(&sums, 0, 0, slice->d.rows, slice->d.cols);
    if (!is_last)
        *slice = (struct problem){.a = slice->a,
                                  .b = slice->b,
                                  .d = sums,
                                  .alpha = 1,
                                  .tf32 = slice->tf32,
                                  .summation = slice->summation};
    if (!is_first)
        slice->carry = sums;
}

static void peek_slice(const struct task *task, struct step *step, struct problem *slice)
{
    const struct device *device = task->job.session->unit->device;
    const struct cursor *at = &task->progress.next[LANE_COMPUTE];
    const int64_t m = task->problem.d.rows, n = task->problem.d.cols, k = task->problem.a.cols;
    const int64_t rows = MIN(task->slice.rows, m - at->row);
    const int64_t cols = MIN(task->slice.cols, n - at->col);
    const int64_t depth = MIN(task->slice.depth, k - at->depth);
    *slice = task->problem;
    problem_narrow(slice, at->row, at->col, rows, cols);
    problem_narrow_depth(slice, at->depth, depth);
    if (steps_are_chained(task))
        carry_sums(task, at->depth == 0, at->depth + depth == k, slice);
    step->cost_ns = device->ops->cost_ns(device, slice);

    struct cursor next = {.row = at->row, .col = at->col, .depth = at->depth + depth};
    if (next.depth == k)
        next = (struct cursor){.row = at->row, .col = at->col + cols};
    if (next.col == n)
        next = (struct cursor){.row = at->row + rows, .done = at->row + rows == m};
    step->next = next;
    step->rows_done = next.row;
}

void steps_peek(const struct task *task, enum lane lane, struct step *step, struct problem *slice)
{
    if (lane != LANE_COMPUTE) {
        peek_copy(task, lane, step);
    } else if (!task->whole) {
        peek_slice(task, step, slice);
    } else {
        step->next = (struct cursor){.done = true};
        step->cost_ns = task->cost_ns + (task->light ? task->staged_bytes / BUS_BYTES_PER_NS : 0);
    }
    if (step->next.done)
        step->rows_done = INT64_MAX;
}

bool steps_are_ready(const struct task *task, enum lane lane)
{
    const struct progress *progress = &task->progress;
    if (progress->next[lane].done || lane == LANE_UPLOAD)
        return !progress->next[lane].done;
    const int64_t rows_there = progress->rows_done[lane - 1];
    if (rows_there == INT64_MAX || rows_there == 0)
        return rows_there > 0;
    if (lane == LANE_COMPUTE)
        return rows_there >= progress->next[lane].row + task->slice.rows;
    struct step step;
    peek_copy(task, lane, &step);
    return rows_there >= step.rows_needed;
}
