#include "tests/support/sample.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/problem/number.h"

enum {
    GUARD_BYTES = 256,
    POISON = 0xff
};

static void *or_abort(void *memory)
{
    if (!memory) {
        perror("test data");
        abort();
    }
    return memory;
}

void *sample_allocate(size_t count, size_t size)
{
    return or_abort(calloc(MAX(count, 1), size));
}

void sample_init_strided(struct sample *sample, const struct matrix *shape, int64_t skew)
{
    const struct extent extent = matrix_extent(shape);
    const int64_t start = roundup(GUARD_BYTES - extent.first, GUARD_BYTES) +
                          skew * (int64_t)element_size(shape->type);
    sample->size_bytes = roundup(start + extent.end + GUARD_BYTES, GUARD_BYTES);
    sample->buffer = or_abort(aligned_alloc(GUARD_BYTES, sample->size_bytes));
    sample->matrix = *shape;
    sample->matrix.data = sample->buffer + start;
    sample_spoil(sample);
}

static struct matrix lay_out_rows(struct matrix matrix, enum layout layout)
{
    const int64_t unit = 16 / (int64_t)element_size(matrix.type);
    const bool padded = layout == LAYOUT_PADDED_ROWS || layout == LAYOUT_PADDED_COLUMNS;
    const bool odd = layout == LAYOUT_ODD_ROWS || layout == LAYOUT_ODD_COLUMNS;
    matrix.col_stride = layout == LAYOUT_SPREAD ? 2 : 1;
    matrix.row_stride = matrix.cols * matrix.col_stride;
    if (padded)
        matrix.row_stride = roundup(matrix.cols + 1, unit);
    if (odd)
        matrix.row_stride = (matrix.cols + 1) | 1;
    matrix.group_stride = (matrix.rows + (padded || odd)) * matrix.row_stride;
    return matrix;
}

void sample_init(struct sample *sample, const struct matrix *shape, enum layout layout)
{
    struct matrix matrix = lay_out_rows(*shape, layout);
    if (layout == LAYOUT_COLUMNS || layout == LAYOUT_PADDED_COLUMNS ||
        layout == LAYOUT_ODD_COLUMNS) {
        matrix = lay_out_rows(matrix_transposed(shape), layout);
        matrix = matrix_transposed(&matrix);
    }
    const int64_t sign = layout == LAYOUT_REVERSED ? -1 : 1;
    matrix.group_stride *= layout == LAYOUT_ONE_GROUP || matrix.groups == 1 ? 0 : sign;
    matrix.row_stride *= layout == LAYOUT_ONE_ROW ? 0 : sign;
    matrix.col_stride *= layout == LAYOUT_ONE_COLUMN ? 0 : sign;
    sample_init_strided(sample, &matrix, layout == LAYOUT_ODD_ROWS || layout == LAYOUT_ODD_COLUMNS);
}

void sample_init_copy(struct sample *sample, const struct sample *original)
{
    *sample = *original;
    sample->buffer = or_abort(aligned_alloc(GUARD_BYTES, sample->size_bytes));
    memcpy(sample->buffer, original->buffer, sample->size_bytes);
    sample->matrix.data =
        sample->buffer + ((unsigned char *)original->matrix.data - original->buffer);
}

void sample_fini(struct sample *sample)
{
    free(sample->buffer);
    *sample = (struct sample){0};
}

static void *element_at(const struct matrix *matrix, int64_t group, int64_t row, int64_t col)
{
    const int64_t index =
        group * matrix->group_stride + row * matrix->row_stride + col * matrix->col_stride;
    return (char *)matrix->data + index * (int64_t)element_size(matrix->type);
}

double sample_get(const struct matrix *matrix, int64_t group, int64_t row, int64_t col)
{
    return number_load(matrix->type, element_at(matrix, group, row, col));
}

void sample_set(const struct matrix *matrix, int64_t group, int64_t row, int64_t col, double value)
{
    number_store(matrix->type, element_at(matrix, group, row, col), value);
}

static void fill(const struct matrix *matrix, struct random *random, bool whole_numbers)
{
    const bool integer = matrix->type >= ELEMENT_INT8;
    const int64_t least = whole_numbers ? -3 : INT8_MIN, most = whole_numbers ? 3 : INT8_MAX;
    for (int64_t group = 0; group < matrix->groups; group++)
        for (int64_t i = 0; i < matrix->rows; i++)
            for (int64_t j = 0; j < matrix->cols; j++)
                sample_set(matrix, group, i, j,
                           whole_numbers || integer ? (double)random_between(random, least, most)
                                                    : random_real(random));
}

void sample_fill(struct sample *sample, struct random *random, bool whole_numbers)
{
    fill(&sample->matrix, random, whole_numbers);
}

void sample_fill_periodic(struct sample *sample, struct random *random, bool whole_numbers,
                          bool by_columns)
{
    const struct matrix lines = by_columns ? matrix_transposed(&sample->matrix) : sample->matrix;
    struct matrix first = matrix_window(&lines, 0, 0, MIN(SAMPLE_PERIOD, lines.rows), lines.cols);
    fill(&first, random, whole_numbers);
    for (int64_t row = SAMPLE_PERIOD; row < lines.rows && lines.row_stride != 0; row *= 2) {
        first.rows = MIN(row, lines.rows - row);
        const struct matrix next = matrix_window(&lines, row, 0, first.rows, lines.cols);
        matrix_copy(&next, &first);
    }
}

void sample_spoil(struct sample *sample)
{
    memset(sample->buffer, POISON, sample->size_bytes);
}

bool sample_is_guarded(const struct sample *sample)
{
    uint64_t poison = UINT64_MAX;
    struct matrix poisons = sample->matrix;
    poisons.data = &poison;
    poisons.group_stride = poisons.row_stride = poisons.col_stride = 0;

    struct sample copy;
    sample_init_copy(&copy, sample);
    matrix_copy(&copy.matrix, &poisons);
    const bool guarded =
        copy.buffer[0] == POISON && memcmp(copy.buffer, copy.buffer + 1, copy.size_bytes - 1) == 0;
    sample_fini(&copy);
    return guarded;
}

bool sample_same_bits(const struct sample *a, const struct sample *b)
{
    struct sample first, second;
    sample_init(&first, &a->matrix, LAYOUT_ROWS);
    sample_init(&second, &a->matrix, LAYOUT_ROWS);
    matrix_copy(&first.matrix, &a->matrix);
    matrix_copy(&second.matrix, &b->matrix);
    const bool same = memcmp(first.buffer, second.buffer, first.size_bytes) == 0;
    sample_fini(&first);
    sample_fini(&second);
    return same;
}
