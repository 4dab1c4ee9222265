#include "daemon/device/cpu/passes.h"

#include <sys/param.h>

#include "daemon/device/cpu/activation.h"
#include "daemon/device/cpu/select.h"
#include "proto/base/limits.h"
#include "proto/problem/number.h"

enum {
    STRIP_COLS = 512 /* So much of a row is worked on at a time. */
};

static void *element_at(const struct matrix *matrix, int64_t row, int64_t col)
{
    return matrix_window(matrix, row, col, 1, 1).data;
}

static int64_t index_at(const struct pass *pass, int64_t row, int64_t col)
{
    const void *index = element_at(&pass->indices, row, col);
    return pass->indices.type == ELEMENT_INT32 ? *(const int32_t *)index : *(const int64_t *)index;
}

static void set_int(const struct matrix *matrix, int64_t row, int64_t col, int64_t value)
{
    *(int32_t *)element_at(matrix, row, col) = (int32_t)value;
}

/* ---- Route */

static bool names_group(const struct pass *pass, int64_t index)
{
    return index >= 0 && index < pass->sizes.cols;
}

static void count_indices(const struct pass *pass, int32_t *counts)
{
    for (int64_t row = 0; row < pass->indices.rows; row++) {
        for (int32_t col = 0; col < pass->indices.cols; col++) {
            const int64_t index = index_at(pass, row, col);
            if ((index < pass->least || index > pass->most) && !pass->fault->found)
                *pass->fault = (struct index_fault){true, col, pass->first_row + row, index};
            if (names_group(pass, index))
                counts[index]++;
        }
    }
}

static void place_indices(const struct pass *pass, int32_t *next_rows)
{
    for (int64_t row = 0; row < pass->indices.rows; row++) {
        for (int64_t col = 0; col < pass->indices.cols; col++) {
            const int64_t index = index_at(pass, row, col);
            const int32_t place = names_group(pass, index) ? next_rows[index]++ : -1;
            set_int(&pass->to, row, col, place);
            if (place >= 0)
                set_int(&pass->tokens, place, 0, row);
        }
    }
}

static void route(const struct pass *pass)
{
    int32_t counts[LIMIT_GROUPS] = {0}, total = 0;
    count_indices(pass, counts);
    if (!pass->to.data)
        return;
    for (int64_t group = 0; group < pass->sizes.cols; group++) {
        const int32_t size = counts[group];
        set_int(&pass->sizes, 0, group, size);
        counts[group] = total;
        total += size;
    }
    place_indices(pass, counts);
    for (int64_t row = total; row < pass->tokens.rows; row++)
        set_int(&pass->tokens, row, 0, -1);
}

/* ---- The others, each for one strip of one row */

static void gather(const struct pass *strip)
{
    const int64_t index = index_at(strip, 0, 0);
    const bool exists = index >= 0 && index < strip->from.rows;
    struct matrix from = matrix_window(&strip->from, exists ? index : 0, 0, 1, strip->to.cols);
    from.data = exists ? from.data : NULL;
    matrix_copy(&strip->to, &from);
}

static void store(const struct matrix *to, float *values)
{
    number_convert_matrix(to,
                          &(struct matrix){values, ELEMENT_F32, 1, 1, to->cols, 0, to->cols, 1});
}

static float clamp(float value, float least, float most)
{
    return value < least ? least : value > most ? most : value;
}

static void gate(const struct pass *strip)
{
    const float *gates = strip->from.data, *ups = strip->factors.data;
    float values[STRIP_COLS];
    for (int64_t i = 0; i < strip->to.cols; i++) {
        const float open = clamp(gates[i * strip->from.col_stride], -INFINITY, strip->limit);
        const float up = clamp(ups[i * strip->factors.col_stride], -strip->limit, strip->limit);
        values[i] = (float)activation_apply(strip->activation, open) * (up + strip->offset);
    }
    store(&strip->to, values);
}

static void combine(const struct pass *strip)
{
    float values[STRIP_COLS] = {0};
    for (int64_t slot = 0; slot < strip->indices.cols; slot++) {
        const int64_t row = index_at(strip, 0, slot);
        if (row < 0)
            continue;
        const float *terms = element_at(&strip->from, row, 0);
        const float factor =
            (float)number_load(strip->factors.type, element_at(&strip->factors, 0, slot));
        for (int64_t i = 0; i < strip->to.cols; i++)
            values[i] = fmaf(factor, terms[i * strip->from.col_stride], values[i]);
    }
    store(&strip->to, values);
}

static void for_each_strip(const struct pass *pass, void (*visit)(const struct pass *strip))
{
    for (int64_t row = 0; row < pass->to.rows; row++) {
        for (int64_t col = 0; col < pass->to.cols; col += STRIP_COLS) {
            struct pass strip = *pass;
            pass_narrow(&strip, row, col, 1, MIN(STRIP_COLS, pass->to.cols - col));
            visit(&strip);
        }
    }
}

void cpu_pass_run(const struct pass *pass)
{
    static void (*const strips[])(const struct pass *) = {
        [PASS_GATHER] = gather, [PASS_GATE] = gate, [PASS_COMBINE] = combine};
    if (pass->kind == PASS_ROUTE)
        route(pass);
    else if (pass->kind == PASS_SELECT)
        cpu_select_run(pass);
    else
        for_each_strip(pass, strips[pass->kind]);
}
