#include "daemon/device/cpu/block.h"

#include <assert.h>
#include <cblas.h>
#include <math.h>
#include <sys/param.h>

#include "daemon/device/cpu/activation.h"
#include "daemon/device/cpu/decode.h"
#include "proto/problem/number.h"

static_assert(BLOCK_DEPTH * 128 * 128 <= 1 << 24, "f32 must sum one step of int8 exactly");
static_assert(BLOCK_DEPTH >= BLOCK_SIDE, "the epilogue loads its operands where A was");
static_assert(BLOCK_DEPTH <= (int)DECODE_MOST_COLS, "a step of B is decoded at once");
static_assert(BLOCK_SIDE % SCALE_BLOCK == 0 && BLOCK_DEPTH % SCALE_BLOCK == 0,
              "a block starts where a scale's does");

static struct matrix lay_out(const struct matrix *shape, enum element type, void *room)
{
    struct matrix packed = matrix_packed(shape, false, 1);
    packed.type = type;
    packed.data = room;
    return packed;
}

/* Converts `from` into rows with no gaps at `room`. */
static struct matrix pack(const struct matrix *from, enum element type, void *room)
{
    const struct matrix packed = lay_out(from, type, room);
    number_convert_matrix(&packed, from);
    return packed;
}

static size_t count_of(const struct matrix *matrix)
{
    return (size_t)(matrix->rows * matrix->cols);
}

/* B is packed along k, as weights are usually stored. */
static const void *pack_b(const struct problem *block, int64_t start, int k, enum element type,
                          struct block_scratch *scratch)
{
    struct matrix step = matrix_window(&block->b, start, 0, k, block->b.cols);
    if (block->b_coding)
        step = decode_block(block->b_coding, &step, scratch->values);
    const struct matrix transposed = matrix_transposed(&step);
    return pack(&transposed, type, scratch->b).data;
}

static float load_scale(const struct matrix *scales, int64_t row, int64_t col)
{
    return (float)number_load(scales->type, matrix_window(scales, row, col, 1, 1).data);
}

static void add_scaled(const struct problem *block, int64_t index, const float *step, float *sums)
{
    const int64_t n = block->d.cols;
    for (int64_t col = 0; col < n; col += SCALE_BLOCK) {
        const float scale_b = load_scale(&block->scale_b, index, col / SCALE_BLOCK);
        for (int64_t i = 0; i < block->d.rows; i++) {
            const float scale = load_scale(&block->scale_a, i, index) * scale_b;
            for (int64_t j = col; j < MIN(col + SCALE_BLOCK, n); j++)
                sums[i * n + j] = fmaf(step[i * n + j], scale, sums[i * n + j]);
        }
    }
}

static void add_step(const struct problem *block, int64_t start, int k, const struct matrix *sums,
                     struct block_scratch *scratch)
{
    const int m = (int)sums->rows, n = (int)sums->cols;
    const enum element type = sums->type == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32;
    const struct matrix a_step = matrix_window(&block->a, 0, start, m, k);
    const void *a = pack(&a_step, type, scratch->a).data,
               *b = pack_b(block, start, k, type, scratch);
    float *step = (void *)scratch->values;

    if (sums->type == ELEMENT_F64) {
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, a, k, b, k, 1, sums->data,
                    n);
    } else if (block->has_block_scales) {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, a, k, b, k, 0, step, n);
        add_scaled(block, start / SCALE_BLOCK, step, sums->data);
    } else if (sums->type == ELEMENT_F32) {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, a, k, b, k, 1, sums->data,
                    n);
    } else {
        uint32_t *totals = sums->data;
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, a, k, b, k, 0, step, n);
        for (int i = 0; i < m * n; i++)
            totals[i] += (uint32_t)(int32_t)step[i];
    }
}

/* The sums start from the carry, or from 0, so a problem has the same bits wherever slices cut its
 * k. */
static struct matrix sum_over_k(const struct problem *block, struct block_scratch *scratch)
{
    const struct matrix sums = lay_out(&block->d, element_sum_type(block->a.type), scratch->sums);
    const int depth = block->has_block_scales ? SCALE_BLOCK : BLOCK_DEPTH;
    matrix_copy(&sums, &block->carry);
    if (block->a.data)
        for (int64_t start = 0; start < block->a.cols; start += depth)
            add_step(block, start, (int)MIN(depth, block->a.cols - start), &sums, scratch);
    return sums;
}

static void add_integers(const struct matrix *sums, const struct matrix *operand, void *room)
{
    if (!operand->data)
        return;
    const uint32_t *terms = pack(operand, ELEMENT_INT32, room).data;
    uint32_t *totals = sums->data;
    for (size_t i = 0; i < count_of(sums); i++)
        totals[i] += terms[i];
}

/* The epilogue works in doubles, and for any D but f64 rounds each step to f32. */
struct epilogue {
    double *values;
    size_t count;
    bool single;
    void *room;
};

static double rounded(const struct epilogue *epilogue, double value)
{
    return epilogue->single ? (float)value : value;
}

static void multiply(const struct epilogue *epilogue, const struct matrix *operand)
{
    if (!operand->data)
        return;
    const double *factors = pack(operand, ELEMENT_F64, epilogue->room).data;
    for (size_t i = 0; i < epilogue->count; i++)
        epilogue->values[i] = rounded(epilogue, epilogue->values[i] * factors[i]);
}

static void multiply_add(const struct epilogue *epilogue, double factor,
                         const struct matrix *operand)
{
    if (!operand->data)
        return;
    const double *terms = pack(operand, ELEMENT_F64, epilogue->room).data;
    double *values = epilogue->values;
    for (size_t i = 0; i < epilogue->count; i++)
        values[i] = epilogue->single ? fmaf((float)factor, (float)terms[i], (float)values[i])
                                     : fma(factor, terms[i], values[i]);
}

static struct matrix finish_reals(const struct problem *block, const struct matrix *sums,
                                  struct block_scratch *scratch)
{
    const struct matrix values = pack(sums, ELEMENT_F64, scratch->values);
    const struct epilogue epilogue = {.values = values.data,
                                      .count = count_of(sums),
                                      .single = block->d.type != ELEMENT_F64,
                                      .room = scratch->a};
    double *v = epilogue.values;
    if (block->a.data) {
        const double alpha = rounded(&epilogue, block->alpha);
        for (size_t i = 0; i < epilogue.count; i++)
            v[i] = rounded(&epilogue, rounded(&epilogue, v[i]) * alpha);
    }
    if (block->a.data && !block->has_block_scales) {
        multiply(&epilogue, &block->scale_a);
        multiply(&epilogue, &block->scale_b);
    }
    multiply_add(&epilogue, block->beta, &block->c);
    multiply_add(&epilogue, 1, &block->bias);
    if (block->activation != ACTIVATION_NONE)
        for (size_t i = 0; i < epilogue.count; i++)
            v[i] = activation_apply(block->activation, v[i]);
    return epilogue.single ? pack(&values, ELEMENT_F32, scratch->sums) : values;
}

void block_run(const struct problem *block, struct block_scratch *scratch)
{
    struct matrix result = sum_over_k(block, scratch);
    if (block->d.type == ELEMENT_INT32) {
        add_integers(&result, &block->c, scratch->a);
        add_integers(&result, &block->bias, scratch->a);
    } else if (block->a.type == ELEMENT_INT8 || !problem_is_plain(block)) {
        result = finish_reals(block, &result, scratch);
    }
    number_convert_matrix(&block->d, &result);
}
