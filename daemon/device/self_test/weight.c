#include "daemon/device/self_test/weight.h"

#include <string.h>
#include <sys/param.h>

#include "proto/problem/number.h"

/* What the weight has before B's window, and after it. */
enum {
    ROWS_BEFORE = 32,
    COLS_BEFORE = 128,
    ODD_BEFORE = 3,
    SPARE = 5
};

static uint64_t bits_at(const struct weight *weight, enum plane plane, int64_t expert, int64_t row,
                        int64_t col)
{
    return scramble(scramble(scramble(weight->seed + plane, expert), row), col) >> 8;
}

static double rounded(enum element type, double value)
{
    uint64_t element;
    number_store(type, &element, value);
    return number_load(type, &element);
}

/* Unless the weight is noisy, every value is a small multiple of 1/128, and so sums are exact. */
static double number_at(const struct weight *weight, enum plane plane, int64_t expert, int64_t row,
                        int64_t col)
{
    const uint64_t bits = bits_at(weight, plane, expert, row, col);
    const enum element type = weight->coding.planes[plane].type;
    if (plane == PLANE_G_IDX)
        return (double)(bits % (uint64_t)weight->group_count);
    if (plane == PLANE_DATA)
        return rounded(type, ((double)(bits % 256) - 128) / (weight->is_noisy ? 7 : 16));
    const double noise =
        weight->is_noisy && type != ELEMENT_E8M0 ? 1 - (double)(bits % 997) / 2000 : 1;
    return rounded(type, noise / (plane == PLANE_SCALES ? 4 << bits % 3 : 1));
}

static double code_at(const struct weight *weight, int64_t expert, int64_t row, int64_t col)
{
    static const double magnitudes[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    const uint64_t nibble = bits_at(weight, PLANE_DATA, expert, row, col) % 16;
    const enum codes codes = format_traits(weight->quantizing->format)->codes;
    if (codes == CODES_BYTE)
        return number_at(weight, PLANE_DATA, expert, row, col);
    return codes == CODES_UINT4 ? (double)nibble : magnitudes[nibble % 8] * (nibble < 8 ? 1 : -1);
}

double weight_value(const struct weight *weight, int64_t group, int64_t k, int64_t col)
{
    const struct quantizing *quantizing = weight->quantizing;
    const struct format_traits *format = format_traits(quantizing->format);
    const struct coding_terms *terms = &weight->coding.terms;
    const bool flips = weight->coding.is_transposed;
    const int64_t row = weight->row + (flips ? k : col) * weight->row_step;
    const int64_t at = weight->col + (flips ? col : k);
    const int64_t block = quantizing->has_g_idx
                              ? (int64_t)number_at(weight, PLANE_G_IDX, group, 0, at)
                              : at / terms->block_cols;
    double zero = format->codes == CODES_UINT4 ? 8 : 0;
    if (quantizing->has_zeros)
        zero = (double)(bits_at(weight, PLANE_ZEROS, group, row, block) % 16) + format->zero_offset;
    float scale = (float)number_at(weight, PLANE_SCALES, group, row / terms->block_rows, block);
    if (quantizing->has_globals)
        scale = scale * (float)number_at(weight, PLANE_GLOBAL_SCALE, group, 0, 0) /
                (float)number_at(weight, PLANE_GLOBAL_DIVISOR, group, 0, 0);
    return rounded(weight->type, (float)(code_at(weight, group, row, at) - zero) * scale);
}

/* An element of a plane, with N as its first axis, and the codes that it packs each way. */
static void write_element(const struct weight *weight, enum plane plane, void *element,
                          int64_t expert, int64_t row, int64_t col, int down, int across)
{
    static const int shuffle[] = {0, 2, 4, 6, 1, 3, 5, 7};
    const bool is_shuffled = format_traits(weight->quantizing->format)->is_shuffled;
    const enum element type = weight->coding.planes[plane].type;
    uint32_t word = 0;
    if (down * across == 1) {
        number_store(type, element, number_at(weight, plane, expert, row, col));
        return;
    }
    for (int i = 0; i < down * across; i++) {
        const int place = is_shuffled ? shuffle[i] : i;
        word |= (uint32_t)(bits_at(weight, plane, expert, row * down + place % down,
                                   col * across + place % across) %
                           16)
                << 4 * i;
    }
    memcpy(element, &word, element_size(type));
}

/* `shape` counts codes, with N first. Its experts lie in reverse order if they are to be listed. */
static void add_plane(struct weight *weight, struct rig *rig, enum plane plane, struct matrix shape,
                      int down, int across, bool reversed)
{
    const bool flips =
        plane <= PLANE_ZEROS && format_traits(weight->quantizing->format)->is_transposed;
    shape.rows = howmany(shape.rows, down);
    shape.cols = howmany(shape.cols, across);
    struct matrix lines = matrix_packed(&shape, flips, plane == PLANE_DATA ? CODES_ALIGN_BYTES : 1);
    lines.group_stride *= reversed ? -1 : 1;
    rig_place(rig, &lines, plane == PLANE_DATA ? CODES_ALIGN_BYTES : element_size(shape.type));
    weight->coding.planes[plane] = flips ? matrix_transposed(&lines) : lines;

    const struct matrix view = rig_view(rig, rig->before, &lines);
    for (int64_t expert = 0; expert < view.groups; expert++)
        for (int64_t row = 0; row < view.rows; row++)
            for (int64_t col = 0; col < view.cols; col++)
                write_element(weight, plane, element_of(&view, expert, row, col), expert, row, col,
                              down, across);
}

static void add_planes(struct weight *weight, struct rig *rig, int64_t experts, bool reversed)
{
    const struct quantizing *given = weight->quantizing;
    const struct format_traits *format = format_traits(given->format);
    const struct coding_terms *terms = &weight->coding.terms;
    const int64_t n = terms->rows, groups = weight->group_count;
    const struct {
        enum element type;
        int64_t rows, cols;
        int down, across;
    } planes[PLANE_COUNT] = {
        {given->data, n, terms->cols, format->packed_rows, format->packed_cols},
        {given->scales, howmany(n, terms->block_rows), groups, 1, 1},
        {given->has_zeros ? ELEMENT_INT32 : ELEMENT_NONE, n, groups, 8, 1},
        {given->has_g_idx ? ELEMENT_INT32 : ELEMENT_NONE, 1, terms->cols, 1, 1},
        {given->has_globals ? ELEMENT_F32 : ELEMENT_NONE, 1, 1, 1, 1},
        {given->has_globals ? ELEMENT_F32 : ELEMENT_NONE, 1, 1, 1, 1},
    };
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        if (planes[plane].type)
            add_plane(weight, rig, plane,
                      (struct matrix){.type = planes[plane].type,
                                      .groups = experts,
                                      .rows = planes[plane].rows,
                                      .cols = planes[plane].cols},
                      planes[plane].down, planes[plane].across, reversed);
}

void weight_init(struct weight *weight, struct rig *rig, const struct scenario *scenario,
                 uint64_t seed, struct problem *problem)
{
    const struct quantizing *given = scenario->typing.quantizing;
    const bool is_odd = scenario->traits & ODD_WINDOW, flips = scenario->traits & TRANSPOSED_WEIGHT;
    const bool is_tight = problem->b.groups > SCENARIO_SIZES; /* Or it would take long to write. */
    struct matrix lines = flips ? problem->b : matrix_transposed(&problem->b);
    *weight = (struct weight){.quantizing = given,
                              .type = lines.type,
                              .seed = seed,
                              .is_noisy = scenario->traits & NOISY,
                              .row = is_tight ? 0
                                     : is_odd ? ODD_BEFORE
                                              : ROWS_BEFORE,
                              .row_step = scenario->traits & EVERY_OTHER_ROW ? 2 : 1,
                              .col = is_tight ? 0
                                     : is_odd ? ODD_BEFORE
                                              : COLS_BEFORE};
    const int64_t n = weight->row + lines.rows * weight->row_step + SPARE;
    const int64_t k = weight->col + lines.cols + SPARE;
    weight->coding.terms = (struct coding_terms){given->format,
                                                 n,
                                                 k,
                                                 given->block_rows ? given->block_rows : n,
                                                 given->block_cols ? given->block_cols : k,
                                                 weight->row * k + weight->col};
    weight->coding.is_transposed = flips;
    weight->group_count = howmany(k, weight->coding.terms.block_cols);
    add_planes(weight, rig, lines.groups, scenario->traits & B_OFFSETS);

    lines.data = coding_origin(&weight->coding) +
                 weight->coding.terms.start * (int64_t)element_size(lines.type);
    lines.group_stride = lines.groups > 1 ? n * k : 0;
    lines.row_stride = weight->row_step * k;
    lines.col_stride = 1;
    problem->b = flips ? lines : matrix_transposed(&lines);
    problem->b_coding = &weight->coding;
}

void weight_list(struct weight *weight, int64_t offsets[PLANE_COUNT][SCENARIO_SIZES])
{
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++) {
        struct matrix *stack = &weight->coding.planes[plane];
        for (int64_t expert = 0; expert < stack->groups; expert++)
            offsets[plane][expert] = expert * stack->group_stride;
        weight->coding.offsets[plane] = stack->type ? offsets[plane] : NULL;
        stack->group_stride = 0;
    }
}
