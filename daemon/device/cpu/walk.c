#include "daemon/device/cpu/walk.h"

#include <sys/param.h>

enum {
    COPY_CHORE_ELEMENTS = 1 << 19,
    PASS_CHORE_ELEMENTS = 1 << 16
};

_Static_assert((int)PASS_CHORE_ELEMENTS >= (int)SELECT_MOST_COLS, "a chore holds a select's row");

/* Gives the epilogue's vectors the shape of D. */
static void broadcast_vectors(struct problem *problem)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct matrix *matrix = &problem->operands[operand];
        if (!problem_has_in_epilogue(problem, operand))
            continue;
        matrix->row_stride *= operand_traits[operand].rows != AXIS_NONE;
        matrix->col_stride *= operand_traits[operand].cols != AXIS_NONE;
        matrix->rows = problem->d.rows;
        matrix->cols = problem->d.cols;
    }
}

/* Each of these makes walk->whole the entry's next group, or returns false. */
static bool open_problem_group(struct walk *walk, const struct problem *problem)
{
    const int64_t group = walk->group, start = problem->lead + walk->position;
    walk->whole = (struct chore){.block = *problem};
    if (problem->ragged == RAGGED_NONE)
        return group == 0;

    const int64_t left = problem_length(problem, problem_ragged_axis(problem)) - start;
    if (group >= problem->sizes.cols) {
        const struct matrix rest = matrix_window(&problem->d, start, 0, left, problem->d.cols);
        walk->whole = (struct chore){.kind = CHORE_COPY, .copy = {.to = rest, .from = rest}};
        walk->whole.copy.from.data = NULL;
        return problem->ragged == RAGGED_M && group == problem->sizes.cols;
    }
    const int64_t size = problem->sizes.data ? problem_group_size(problem, group) : left;
    if (size < 0 || size > left) {
        *problem->fault = (struct ragged_fault){.found = 1, .group = (int32_t)group, .size = size};
        return false;
    }
    problem_take_group(&walk->whole.block, group, start, size);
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
    walk->whole = (struct chore){.kind = CHORE_COPY, .copy = one};
    return true;
}

static bool open_entry_group(struct walk *walk)
{
    const struct stage *stage = walk->stage;
    switch (walk->phase) {
    case PHASE_PROBLEMS:
        return open_problem_group(walk, &stage->problems[walk->entry]);
    case PHASE_PASSES:
        walk->whole = (struct chore){.kind = CHORE_PASS, .pass = stage->passes[walk->entry]};
        return walk->group == 0;
    case PHASE_COPIES_IN:
        return open_copy_group(walk, &stage->copies_in[walk->entry]);
    default:
        return open_copy_group(walk, &stage->copies_out[walk->entry]);
    }
}

static bool open_group(struct walk *walk)
{
    const struct stage *stage = walk->stage;
    const size_t counts[] = {stage->copy_in_count, stage->problem_count, stage->pass_count,
                             stage->copy_out_count};
    for (; walk->entry < counts[walk->phase]; walk->entry++) {
        if (open_entry_group(walk)) {
            walk->group++;
            walk->row = walk->col = 0;
            return true;
        }
        walk->group = walk->position = 0;
    }
    return false;
}

static const struct matrix *output_of(const struct chore *chore)
{
    return chore->kind == CHORE_COPY   ? &chore->copy.to
           : chore->kind == CHORE_PASS ? &chore->pass.to
                                       : &chore->block.d;
}

static void narrow(struct chore *chore, int64_t row, int64_t col, int64_t rows, int64_t cols)
{
    if (chore->kind == CHORE_COPY) {
        chore->copy.to = matrix_window(&chore->copy.to, row, col, rows, cols);
        chore->copy.from = matrix_window(&chore->copy.from, row, col, rows, cols);
    } else if (chore->kind == CHORE_PASS) {
        pass_narrow(&chore->pass, row, col, rows, cols);
    } else {
        problem_narrow(&chore->block, AXIS_M, row, rows);
        problem_narrow(&chore->block, AXIS_N, col, cols);
        broadcast_vectors(&chore->block);
    }
}

/* Makes `chore` the next part of the open group. */
static void cut(struct walk *walk, struct chore *chore)
{
    static const int64_t elements[] = {[CHORE_BLOCK] = (int64_t)BLOCK_SIDE * BLOCK_SIDE,
                                       [CHORE_COPY] = COPY_CHORE_ELEMENTS,
                                       [CHORE_PASS] = PASS_CHORE_ELEMENTS};
    const struct matrix *whole = output_of(&walk->whole);
    const int64_t most = elements[chore->kind];
    const int64_t width = chore->kind == CHORE_BLOCK ? BLOCK_SIDE : MIN(whole->cols, most);
    const bool is_select = chore->kind == CHORE_PASS && chore->pass.kind == PASS_SELECT;
    const int64_t row_elements = is_select ? chore->pass.from.cols : width;
    const int64_t rows = MIN(most / row_elements, whole->rows - walk->row);
    const int64_t cols = MIN(width, whole->cols - walk->col);
    narrow(chore, walk->row, walk->col, rows, cols);
    walk->col += cols;
    if (walk->col == whole->cols) {
        walk->col = 0;
        walk->row += rows;
        walk->open = walk->row < whole->rows;
    }
}

bool walk_next(struct walk *walk, struct chore *chore)
{
    while (!walk->open) {
        if (!open_group(walk))
            return false;
        if (walk->whole.kind == CHORE_PASS && !pass_may_be_cut(&walk->whole.pass)) {
            *chore = walk->whole;
            return true;
        }
        walk->open = !matrix_is_empty(output_of(&walk->whole));
    }
    *chore = walk->whole;
    cut(walk, chore);
    return true;
}
