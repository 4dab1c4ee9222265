#include "proto/problem/coding_check.h"

#include <stdio.h>
#include <sys/param.h>

#include "proto/base/limits.h"

enum {
    ZEROS_PER_WORD = 8
};

static enum status refuse_type(const struct format_traits *format, enum plane plane,
                               enum element given, struct error *error)
{
    char wanted[64];
    int length = 0;
    for (uint32_t types = format->types[plane]; types; types &= types - 1)
        length += snprintf(wanted + length, sizeof wanted - (size_t)length, "%s%s",
                           !length               ? ""
                           : types & (types - 1) ? ", "
                                                 : " or ",
                           element_name((enum element)__builtin_ctz(types)));
    return failure(error, STATUS_INVALID, "%s is %s, but in %s it must be %s", plane_name(plane),
                   element_name(given), format->name, wanted);
}

static enum status check_types(const struct coding *coding, const struct format_traits *format,
                               struct error *error)
{
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++) {
        const enum element type = coding->planes[plane].type;
        if (!type && (plane < PLANE_ZEROS || (plane == PLANE_ZEROS && format->needs_zeros)))
            return failure(error, STATUS_INVALID, "%s needs %s", format->name, plane_name(plane));
        if (type && !format->types[plane])
            return failure(error, STATUS_INVALID, "%s has no %s", format->name, plane_name(plane));
        if (type && !(format->types[plane] >> type & 1))
            return refuse_type(format, plane, type, error);
    }
    return STATUS_OK;
}

static enum status take_stacks(struct coding *coding, struct error *error)
{
    const int64_t experts = coding->planes[PLANE_DATA].groups;
    for (enum plane plane = PLANE_SCALES; plane < PLANE_COUNT; plane++) {
        struct matrix *matrix = &coding->planes[plane];
        if (plane > PLANE_ZEROS && matrix->groups == 1) {
            matrix->groups = experts;
            matrix->group_stride = 0;
        }
        if (matrix->type && matrix->groups != experts)
            return failure(error, STATUS_INVALID,
                           "%s is a stack of %" PRId64 ", but data is one of %" PRId64,
                           plane_name(plane), matrix->groups, experts);
    }
    return STATUS_OK;
}

/* The length that another plane has, if `data` bears it out, so that the last element may be partly
 * unused. Otherwise all that `data` holds. */
static int64_t side_from(int64_t stored, int packed, int64_t stated)
{
    return stated > 0 && howmany(stated, packed) == stored ? stated : stored * packed;
}

static enum status take_sides(struct coding *coding, const struct format_traits *format,
                              struct error *error)
{
    struct coding_terms *terms = &coding->terms;
    const struct matrix data = coding_plane(coding, PLANE_DATA, 0);
    if (!terms->rows)
        terms->rows =
            side_from(data.rows, format->packed_rows, coding_plane(coding, PLANE_SCALES, 0).rows);
    if (!terms->cols)
        terms->cols = side_from(data.cols, format->packed_cols, coding->planes[PLANE_G_IDX].cols);
    if (terms->rows < 0 || terms->rows > LIMIT_DIMENSION || terms->cols < 0 ||
        terms->cols > LIMIT_DIMENSION || terms->block_rows < 0 ||
        terms->block_rows > LIMIT_DIMENSION || terms->block_cols < 0 ||
        terms->block_cols > LIMIT_DIMENSION)
        return failure(error, STATUS_INVALID,
                       "the weight is " SHAPE " in blocks of " SHAPE ", but a side is from 0 to %d",
                       terms->rows, terms->cols, terms->block_rows, terms->block_cols,
                       LIMIT_DIMENSION);
    return STATUS_OK;
}

/* One block has the whole length. Of several, only one power of two can give the count; if none
 * does, this is the nearest, and the scales are refused with the shape that it would need. */
static int64_t infer_block(int64_t length, int64_t count)
{
    int64_t side = 1;
    if (count <= 1)
        return MAX(length, 1);
    while (howmany(length, side) > count)
        side *= 2;
    return side;
}

static enum status take_blocks(struct coding *coding, const struct format_traits *format,
                               struct error *error)
{
    struct coding_terms *terms = &coding->terms;
    const struct matrix scales = coding_plane(coding, PLANE_SCALES, 0);
    const int64_t rows = format->block_rows ? format->block_rows : terms->block_rows;
    const int64_t cols = format->block_cols ? format->block_cols : terms->block_cols;
    if (terms->block_rows && terms->block_rows != rows)
        return failure(error, STATUS_INVALID, "a block of %s has one row, not %" PRId64,
                       format->name, terms->block_rows);
    if (terms->block_cols && terms->block_cols != cols)
        return failure(error, STATUS_INVALID, "a group of %s has %" PRId64 " values, not %" PRId64,
                       format->name, cols, terms->block_cols);
    terms->block_rows = rows ? rows : infer_block(terms->rows, scales.rows);
    if (!terms->block_cols && coding->planes[PLANE_G_IDX].type && scales.cols > 0)
        return STATUS_OK; /* There may be any number of groups. */
    terms->block_cols = cols ? cols : infer_block(terms->cols, scales.cols);
    return STATUS_OK;
}

/* As it is stored. */
static struct matrix shape_wanted(const struct coding *coding, const struct format_traits *format,
                                  enum plane plane)
{
    const struct coding_terms *terms = &coding->terms;
    const int64_t n = terms->rows, k = terms->cols;
    const int64_t groups = terms->block_cols ? howmany(k, terms->block_cols)
                                             : coding_plane(coding, PLANE_SCALES, 0).cols;
    const int64_t shapes[PLANE_COUNT][2] = {
        [PLANE_DATA] = {howmany(n, format->packed_rows), howmany(k, format->packed_cols)},
        [PLANE_SCALES] = {howmany(n, terms->block_rows), groups},
        [PLANE_ZEROS] = {howmany(n, ZEROS_PER_WORD), groups},
        [PLANE_G_IDX] = {1, k},
        [PLANE_GLOBAL_SCALE] = {1, 1},
        [PLANE_GLOBAL_DIVISOR] = {1, 1}};
    const bool flips = plane <= PLANE_ZEROS && format->is_transposed;
    return (struct matrix){.rows = shapes[plane][flips], .cols = shapes[plane][!flips]};
}

/* An empty weight may keep a scale for the tensor or for each row, which is never read. */
static enum status check_shapes(const struct coding *coding, const struct format_traits *format,
                                struct error *error)
{
    const struct coding_terms *terms = &coding->terms;
    for (enum plane plane = 0; plane < (terms->rows && terms->cols ? PLANE_COUNT : 1); plane++) {
        const struct matrix *given = &coding->planes[plane];
        const struct matrix wanted = shape_wanted(coding, format, plane);
        if (!given->type || (given->rows == wanted.rows && given->cols == wanted.cols))
            continue;
        char blocks[64] = "";
        if (terms->block_cols && (plane == PLANE_SCALES || plane == PLANE_ZEROS))
            snprintf(blocks, sizeof blocks, " in blocks of " SHAPE, terms->block_rows,
                     terms->block_cols);
        return failure(error, STATUS_INVALID,
                       "%s is " SHAPE ", but for " SHAPE " of %s%s it must be " SHAPE,
                       plane_name(plane), SHAPE_OF(given), terms->rows, terms->cols, format->name,
                       blocks, SHAPE_OF(&wanted));
    }
    return STATUS_OK;
}

enum status coding_check(struct coding *coding, struct error *error)
{
    const struct format_traits *format = format_traits(coding->terms.format);
    if (!format)
        return failure(error, STATUS_UNSUPPORTED, "the format %" PRId64 " is unknown",
                       coding->terms.format);
    if (check_types(coding, format, error) || take_stacks(coding, error) ||
        take_sides(coding, format, error) || take_blocks(coding, format, error))
        return error->status;
    return check_shapes(coding, format, error);
}

/* ---- The view */

/* Whether `count` places, `stride` values apart, are whole units apart and within `limit` units. */
static bool axis_fits(int64_t first, int64_t count, int64_t stride, int64_t unit, int64_t limit)
{
    const int64_t last = first + (count - 1) * (stride / unit);
    return first < limit && (count == 1 || stride % unit == 0) && last >= 0 && last < limit;
}

static bool lines_fit(const struct coding *coding, const struct matrix *lines)
{
    const int64_t n = coding->terms.rows, k = coding->terms.cols, start = coding->terms.start;
    return n > 0 && k > 0 && start >= 0 && (lines->cols == 1 || lines->col_stride == 1) &&
           axis_fits(start % k, lines->cols, 1, 1, k) &&
           axis_fits(start / k % n, lines->rows, lines->row_stride, k, n) &&
           axis_fits(start / k / n, lines->groups, lines->group_stride, n * k,
                     coding->planes[PLANE_DATA].groups);
}

enum status coding_check_view(struct coding *coding, const struct matrix *b, struct error *error)
{
    const struct matrix flipped = matrix_transposed(b);
    if (matrix_is_empty(b) || lines_fit(coding, &flipped))
        return STATUS_OK;
    coding->is_transposed = true;
    if (lines_fit(coding, b))
        return STATUS_OK;
    return failure(error, STATUS_INVALID,
                   "a view of %" PRId64 "x" SHAPE " with strides %" PRId64 ", %" PRId64
                   " and %" PRId64 " from element %" PRId64 " is no slice of the %" PRId64 "x" SHAPE
                   " weight, or does not take adjacent values of its rows",
                   b->groups, SHAPE_OF(b), b->group_stride, b->row_stride, b->col_stride,
                   coding->terms.start, coding->planes[PLANE_DATA].groups, coding->terms.rows,
                   coding->terms.cols);
}
