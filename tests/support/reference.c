#include "tests/support/reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/problem/number.h"
#include "tests/support/sample.h"

/* A value, and how far from it a right answer may lie. */
struct estimate {
    double value, error;
};

/* The distinct rows of a matrix, in f64. */
struct lines {
    double *values;
    int64_t *index_of; /* For each row. */
    int64_t count, length;
    bool small_whole_numbers;
};

/* What one group multiplies, and where in D the result lies. */
struct part {
    struct matrix a, b_transposed;
    int64_t group, output, first_row;
};

static bool are_small_whole_numbers(const double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (!(fabs(values[i]) <= 7 && values[i] == (int)values[i]))
            return false;
    return true;
}

static void lines_init(struct lines *lines, const struct matrix *matrix)
{
    const int64_t length = matrix->cols;
    const size_t line_bytes = length * element_size(matrix->type);
    struct matrix packed = matrix_packed(matrix, false, 1);
    char *rows = packed.data = sample_allocate(matrix_bytes(matrix), 1);
    matrix_copy(&packed, matrix);

    *lines = (struct lines){.index_of = sample_allocate(matrix->rows, sizeof(int64_t)),
                            .length = length};
    for (int64_t i = 0; i < matrix->rows; i++) {
        const int64_t earlier = i - SAMPLE_PERIOD;
        const bool repeats = earlier >= 0 && memcmp(rows + i * line_bytes,
                                                    rows + earlier * line_bytes, line_bytes) == 0;
        lines->index_of[i] = repeats ? lines->index_of[earlier] : lines->count++;
    }
    lines->values = sample_allocate(lines->count * length, sizeof(double));
    for (int64_t i = 0, next = 0; next < lines->count; i++)
        if (lines->index_of[i] == next)
            number_convert(ELEMENT_F64, lines->values + next++ * length, matrix->type,
                           rows + i * line_bytes, length);
    lines->small_whole_numbers = are_small_whole_numbers(lines->values, lines->count * length);
    free(rows);
}

static void lines_fini(struct lines *lines)
{
    free(lines->values);
    free(lines->index_of);
}

/* The error of a sum of k products, as a share of the sum of their magnitudes. */
static double summation_bound(const struct problem *problem, int64_t k)
{
    const double terms = (double)k + 1;
    if (problem->a.type == ELEMENT_INT8)
        return 0;
    if (problem->a.type == ELEMENT_F64)
        return 2 * terms * 0x1p-53; /* The reference errs as much again. */
    if (problem->a.type == ELEMENT_F32 && !problem->tf32)
        return terms * 0x1p-24;
    if (problem->a.type == ELEMENT_F32)
        return terms * 0x1p-23 + 0x1p-9;
    return terms * 0x1p-23 + (element_is_fp8(problem->a.type) ? MIN(terms, 128) * 0x1p-13 : 0);
}

static double wrap_to_int32(double value)
{
    return (int32_t)(uint32_t)(int64_t)value;
}

/* One for each pair of distinct lines. */
static struct estimate *sum_lines(const struct problem *problem, const struct lines *a,
                                  const struct lines *b)
{
    const int64_t k = a->length;
    const bool whole = a->small_whole_numbers && b->small_whole_numbers;
    const double bound = summation_bound(problem, k);
    struct estimate *sums = sample_allocate(a->count * b->count, sizeof *sums);
    for (int64_t i = 0; i < a->count; i++) {
        for (int64_t j = 0; j < b->count; j++) {
            const double *row = a->values + i * k, *col = b->values + j * k;
            double sum = 0, magnitude = 0;
            for (int64_t p = 0; p < k; p++) {
                sum += row[p] * col[p];
                magnitude += fabs(row[p] * col[p]);
            }
            sums[i * b->count + j] = (struct estimate){
                .value = problem->a.type == ELEMENT_INT8 ? wrap_to_int32(sum) : sum,
                .error = whole && magnitude < 0x1p23 ? 0 : bound * magnitude};
        }
    }
    return sums;
}

static double activate(enum activation activation, double v)
{
    switch (activation) {
    case ACTIVATION_RELU:
        return isnan(v) || v > 0 ? v : 0;
    case ACTIVATION_GELU:
        return v / 2 * (1 + erf(v / sqrt(2)));
    case ACTIVATION_GELU_TANH:
        return v / 2 * (1 + tanh(sqrt(2 / M_PI) * (v + 0.044715 * v * v * v)));
    case ACTIVATION_SILU:
        return v / 2 * (1 + tanh(v / 2));
    case ACTIVATION_QUICK_GELU:
        return v / 2 * (1 + tanh(0.851 * v));
    default:
        return v;
    }
}

static double operand_at(const struct matrix *operand, int64_t group, int64_t row, int64_t col,
                         double absent)
{
    return operand->data ? sample_get(operand, group, row, col) : absent;
}

static struct estimate finish(const struct problem *problem, const struct part *part, int64_t row,
                              int64_t col, struct estimate sum)
{
    const double scale = part->a.cols == 0
                             ? 0
                             : problem->alpha * operand_at(&problem->scale_a, 0, row, 0, 1) *
                                   operand_at(&problem->scale_b, part->group, 0, col, 1);
    const double c = problem->beta * operand_at(&problem->c, part->output, row, col, 0);
    const double bias = operand_at(&problem->bias, part->group, 0, col, 0);
    struct estimate result = {scale * sum.value + c + bias, fabs(scale) * sum.error};
    if (problem->d.type == ELEMENT_INT32)
        return (struct estimate){wrap_to_int32(result.value), 0};

    const double unit = problem->d.type == ELEMENT_F64 ? 0x1p-52 : 0x1p-24;
    if (scale != 1 || c != 0 || bias != 0 || fabs(sum.value) > 0x1p24)
        result.error += 8 * unit * (fabs(scale * sum.value) + result.error + fabs(c) + fabs(bias));
    if (problem->activation > ACTIVATION_RELU)
        result.error = 1.13 * result.error + 8 * unit * fabs(result.value);
    result.value = activate(problem->activation, result.value);
    return result;
}

static double round_to(enum element type, double value)
{
    uint64_t element;
    number_store(type, &element, value);
    return number_load(type, &element);
}

/* Rounding keeps order, so the ends of the range round to the ends of what is right. */
static bool check_element(const struct problem *problem, int64_t output, int64_t row, int64_t col,
                          struct estimate expected, struct error *error)
{
    const enum element type = problem->d.type;
    const double got = sample_get(&problem->d, output, row, col);
    if (got == expected.value || (isnan(got) && isnan(expected.value)) ||
        (got >= round_to(type, expected.value - expected.error) &&
         got <= round_to(type, expected.value + expected.error)))
        return true;
    error_format(error, STATUS_INVALID,
                 "D[%" PRId64 "][%" PRId64 "][%" PRId64 "] is %.17g, not %.17g within %.3g", output,
                 row, col, got, expected.value, expected.error);
    return false;
}

static bool check_part(const struct problem *problem, const struct part *part, struct error *error)
{
    struct lines a, b;
    lines_init(&a, &part->a);
    lines_init(&b, &part->b_transposed);
    struct estimate *sums = sum_lines(problem, &a, &b);
    bool right = true;
    for (int64_t i = 0; i < part->a.rows && right; i++) {
        for (int64_t j = 0; j < problem->d.cols && right; j++) {
            const struct estimate sum = sums[a.index_of[i] * b.count + b.index_of[j]];
            const int64_t row = part->first_row + i;
            right = check_element(problem, part->output, row, j, finish(problem, part, row, j, sum),
                                  error);
        }
    }
    free(sums);
    lines_fini(&a);
    lines_fini(&b);
    return right;
}

static struct part part_of(const struct problem *problem, int64_t group, int64_t start,
                           int64_t size)
{
    const bool by_rows = problem->ragged != RAGGED_K;
    const int64_t m = problem->d.rows, n = problem->d.cols;
    const int64_t depth = !problem->a.data ? 0 : by_rows ? problem->a.cols : size;
    const struct matrix weight = matrix_group(&problem->b, by_rows ? group : 0);
    const struct matrix b = matrix_window(&weight, by_rows ? 0 : start, 0, depth, n);
    return (struct part){.a = by_rows ? matrix_window(&problem->a, start, 0, size, depth)
                                      : matrix_window(&problem->a, 0, start, m, depth),
                         .b_transposed = matrix_transposed(&b),
                         .group = group,
                         .output = by_rows ? 0 : group,
                         .first_row = by_rows ? start : 0};
}

bool reference_check(const struct problem *problem, struct error *error)
{
    const bool dense = problem->ragged == RAGGED_NONE;
    int64_t start = 0;
    for (int64_t group = 0; group < (dense ? 1 : problem->sizes.cols); group++) {
        const int64_t size =
            dense ? problem->d.rows : (int64_t)sample_get(&problem->sizes, 0, 0, group);
        const struct part part = part_of(problem, group, start, size);
        if (part.a.rows > 0 && !check_part(problem, &part, error))
            return false;
        start += size;
    }
    for (int64_t i = start; problem->ragged == RAGGED_M && i < problem->d.rows; i++)
        for (int64_t j = 0; j < problem->d.cols; j++)
            if (!check_element(problem, 0, i, j, (struct estimate){0, 0}, error))
                return false;
    return true;
}
