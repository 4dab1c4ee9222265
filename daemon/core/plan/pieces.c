#include "daemon/core/plan/pieces.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    COPY_START_NS = 3000,
    CACHE_LINE_BYTES = 64,

    /* A band of a column-major matrix is this tall at least, or its lines would be too short. */
    MIN_COLUMN_ROWS = 2048,
    MIN_TRANSPOSED_ROWS = 256, /* Likewise, where only the source is column-major. */
};

/* How many elements lie side by side, along the axes that have no gaps. */
static int64_t count_adjacent(const struct matrix *matrix)
{
    const struct matrix by_rows =
        matrix_is_column_major(matrix) ? matrix_transposed(matrix) : *matrix;
    if (by_rows.cols > 1 && llabs(by_rows.col_stride) > 1)
        return 1;
    if (by_rows.rows > 1 && llabs(by_rows.row_stride) > by_rows.cols)
        return by_rows.cols;
    const int64_t count = by_rows.rows * by_rows.cols;
    return llabs(by_rows.group_stride) > count ? count : count * by_rows.groups;
}

static uint64_t weigh_element_bytes(const struct copy *copy)
{
    const int64_t adjacent = MIN(count_adjacent(&copy->to), count_adjacent(&copy->from));
    return MAX(element_size(copy->to.type), (uint64_t)(CACHE_LINE_BYTES / MAX(adjacent, 1)));
}

static int64_t count_elements(const struct matrix *matrix)
{
    return matrix->groups * matrix->rows * matrix->cols;
}

uint64_t pieces_weigh_bytes(const struct copy *copy)
{
    return (uint64_t)count_elements(&copy->to) * weigh_element_bytes(copy);
}

double pieces_element_ns(const struct copy *copy, uint64_t bytes_per_ns)
{
    return (double)weigh_element_bytes(copy) / (double)bytes_per_ns;
}

static struct copy copy_transposed(const struct copy *copy)
{
    return (struct copy){matrix_transposed(&copy->to), matrix_transposed(&copy->from)};
}

/* Some whole groups, some rows of one, or some columns of those where the rows are long. Only the
 * shape of the result counts. */
static struct matrix choose_piece(const struct matrix *all, const struct cursor *at,
                                  int64_t elements, int64_t least_rows)
{
    const int64_t rows = MAX(elements / all->cols + 1, least_rows);
    struct matrix piece = {.groups = 1, .rows = MIN(rows, all->rows - at->row), .cols = all->cols};
    if (piece.rows * piece.cols > 2 * elements)
        piece.cols = MIN(elements / piece.rows + 1, all->cols - at->col);
    else if (rows >= all->rows)
        piece.groups = MIN(rows / all->rows, all->groups - at->group);
    return piece;
}

static struct matrix cut(const struct matrix *matrix, const struct cursor *at,
                         const struct matrix *shape)
{
    const struct matrix group = matrix_group(matrix, at->group);
    struct matrix piece = matrix_window(&group, at->row, at->col, shape->rows, shape->cols);
    piece.groups = shape->groups;
    piece.group_stride = matrix->group_stride;
    return piece;
}

static struct cursor pass(struct cursor at, const struct matrix *piece, const struct matrix *all)
{
    if ((at.col += piece->cols) < all->cols)
        return at;
    at.col = 0;
    if ((at.row += piece->rows) < all->rows)
        return at;
    at.row = 0;
    at.group += piece->groups;
    return at;
}

/* Of one piece. Where the bands are rounds, pieces end where those do, so that none waits for the
 * next one's rows. */
static int64_t choose_elements(const struct plan *plan, const struct move *move)
{
    const int64_t elements = (int64_t)((double)plan->device->quantum_ns * 2 / 3 / move->element_ns);
    if (!move->banded || !plan->round_rows)
        return elements;
    const int64_t cols = move->copy.to.cols;
    const int64_t pieces = MAX((plan->round_rows * cols + elements / 2) / MAX(elements, 1), 1);
    return MIN(howmany(plan->round_rows, pieces) * cols - 1, 3 * elements / 2);
}

/* Unless its rows are awaited in bands, a column-major matrix is cut into columns. */
void pieces_peek(const struct placement *placement, const struct move *move,
                 const struct cursor *at, struct step *step)
{
    const bool by_columns = move->copy.to.cols > 1 && matrix_is_column_major(&move->copy.to);
    const bool flips = by_columns && !move->banded;
    struct copy all = placement_copy(placement, move);
    all = flips ? copy_transposed(&all) : all;
    const int64_t least_rows = by_columns && !flips                ? MIN_COLUMN_ROWS
                               : matrix_is_column_major(&all.from) ? MIN_TRANSPOSED_ROWS
                                                                   : 1;
    const struct matrix shape =
        choose_piece(&all.to, at, choose_elements(placement->plan, move), least_rows);
    const struct copy piece = {cut(&all.to, at, &shape), cut(&all.from, at, &shape)};
    step->kind = STEP_COPY;
    step->copy = flips ? copy_transposed(&piece) : piece;
    step->cost_ns = COPY_START_NS + (uint64_t)((double)count_elements(&shape) * move->element_ns);
    step->next = pass(*at, &shape, &all.to);
    step->is_last = step->next.group == all.to.groups;
    step->rows_needed = move->banded ? at->row + shape.rows : INT64_MAX;
    step->rows_done = move->banded ? step->next.row : 0;
}
