#include "daemon/device/cpu_walk.h"

#include <sys/param.h>

enum {
    COPY_JOB_ELEMENTS = 1 << 19
};

static int64_t group_size(const struct matrix *sizes, int64_t group)
{
    const void *data = matrix_window(sizes, 0, group, 1, 1).data;
    return sizes->type == ELEMENT_INT32 ? *(const int32_t *)data : *(const int64_t *)data;
}

/* Gives bias and scales the shape of D. */
static void broadcast_vectors(struct problem *problem)
{
    problem->bias.row_stride = problem->scale_b.row_stride = problem->scale_a.col_stride = 0;
    problem->bias.rows = problem->scale_b.rows = problem->d.rows;
    problem->scale_a.cols = problem->d.cols;
}

static void narrow_to_group(struct problem *problem, int64_t group, int64_t start, int64_t size)
{
    problem->bias = matrix_group(&problem->bias, group);
    problem->scale_b = matrix_group(&problem->scale_b, group);
    if (problem->ragged == RAGGED_M) {
        if (problem->b_offsets)
            problem->b.group_stride = 1;
        problem->b =
            matrix_group(&problem->b, problem->b_offsets ? problem->b_offsets[group] : group);
        problem_narrow(problem, start, 0, size, problem->d.cols);
        return;
    }
    problem->c = matrix_group(&problem->c, group);
    problem->d = matrix_group(&problem->d, group);
    problem_narrow_depth(problem, start, size);
    if (size == 0)
        problem->a.data = problem->b.data = NULL;
}

/* Each of these two makes walk->whole the entry's next group, or returns false. */
static bool open_problem_group(struct walk *walk, const struct problem *problem)
{
    const int64_t group = walk->group, start = walk->position;
    walk->whole = (struct job){.block = *problem};
    if (problem->ragged == RAGGED_NONE)
        return group == 0;

    const int64_t left = (problem->ragged == RAGGED_M ? problem->d.rows : problem->a.cols) - start;
    if (group >= problem->sizes.cols) {
        const struct matrix rest = matrix_window(&problem->d, start, 0, left, problem->d.cols);
        walk->whole = (struct job){.is_copy = true, .copy = {.to = rest, .from = rest}};
        walk->whole.copy.from.data = NULL;
        return problem->ragged == RAGGED_M && group == problem->sizes.cols;
    }
    const int64_t size = group_size(&problem->sizes, group);
    if (size < 0 || size > left) {
        *problem->fault = (struct ragged_fault){.found = 1, .group = (int32_t)group, .size = size};
        return false;
    }
    narrow_to_group(&walk->whole.block, group, start, size);
    walk->position += size;
    return true;
}

static bool open_copy_group(struct walk *walk, const struct copy *copy)
{
    if (walk->group == copy->to.groups)
        return false;
    struct copy one = {matrix_group(&copy->to, walk->group),
                       matrix_group(&copy->from, walk->group)};
    if (matrix_is_column_major(&one.to))
        one = (struct copy){matrix_transposed(&one.to), matrix_transposed(&one.from)};
    walk->whole = (struct job){.is_copy = true, .copy = one};
    return true;
}

static bool open_group(struct walk *walk)
{
    const struct batch *batch = walk->batch;
    const size_t counts[] = {batch->copy_in_count, batch->problem_count, batch->copy_out_count};
    const struct copy *copies =
        walk->phase == PHASE_COPIES_IN ? batch->copies_in : batch->copies_out;
    for (; walk->entry < counts[walk->phase]; walk->entry++) {
        if (walk->phase == PHASE_PROBLEMS ? open_problem_group(walk, &batch->problems[walk->entry])
                                          : open_copy_group(walk, &copies[walk->entry])) {
            walk->group++;
            walk->row = walk->col = 0;
            return true;
        }
        walk->group = walk->position = 0;
    }
    return false;
}

static const struct matrix *output_of(const struct job *job)
{
    return job->is_copy ? &job->copy.to : &job->block.d;
}

bool walk_next(struct walk *walk, struct job *job)
{
    while (!walk->open) {
        if (!open_group(walk))
            return false;
        walk->open = !matrix_is_empty(output_of(&walk->whole));
    }
    *job = walk->whole;
    const struct matrix *whole = output_of(&walk->whole);
    const int64_t row = walk->row, col = walk->col;
    const int64_t width = job->is_copy ? MIN(whole->cols, COPY_JOB_ELEMENTS) : BLOCK_SIDE;
    const int64_t height = job->is_copy ? COPY_JOB_ELEMENTS / width : BLOCK_SIDE;
    const int64_t rows = MIN(height, whole->rows - row), cols = MIN(width, whole->cols - col);
    if (job->is_copy) {
        job->copy.to = matrix_window(&job->copy.to, row, col, rows, cols);
        job->copy.from = matrix_window(&job->copy.from, row, col, rows, cols);
    } else {
        problem_narrow(&job->block, row, col, rows, cols);
        broadcast_vectors(&job->block);
    }

    walk->col += cols;
    if (walk->col == whole->cols) {
        walk->col = 0;
        walk->row += rows;
        walk->open = walk->row < whole->rows;
    }
    return true;
}
