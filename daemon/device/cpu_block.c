#include "daemon/device/cpu_block.h"

#include <assert.h>
#include <cblas.h>
#include <math.h>
#include <sys/param.h>

#include "proto/number.h"

static_assert(BLOCK_DEPTH * 128 * 128 <= 1 << 24, "f32 must sum one step of int8 exactly");
static_assert(BLOCK_DEPTH >= BLOCK_SIDE, "the epilogue loads its operands where A was");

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

static void add_step(const struct problem *block, int64_t start, const struct matrix *sums,
                     struct block_scratch *scratch)
{
    const int m = (int)sums->rows, n = (int)sums->cols;
    const int k = (int)MIN(BLOCK_DEPTH, block->a.cols - start);
    const enum element type = sums->type == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32;

    /* B is packed along k, as weights are usually stored. */
    const struct matrix b_transposed = matrix_transposed(&block->b);
    const struct matrix a_step = matrix_window(&block->a, 0, start, m, k);
    const struct matrix b_step = matrix_window(&b_transposed, 0, start, n, k);
    const void *a = pack(&a_step, type, scratch->a).data, *b = pack(&b_step, type, scratch->b).data;

    if (sums->type == ELEMENT_F64) {
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, a, k, b, k, 1, sums->data,
                    n);
    } else if (sums->type == ELEMENT_F32) {
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, a, k, b, k, 1, sums->data,
                    n);
    } else {
        float *step = (void *)scratch->values;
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
    matrix_copy(&sums, &block->carry);
    if (block->a.data)
        for (int64_t start = 0; start < block->a.cols; start += BLOCK_DEPTH)
            add_step(block, start, &sums, scratch);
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

/* Both forms of gelu avoid 1 + erf and 1 + tanh, which cancel for negative v. */
static double activate(enum activation activation, double v)
{
    switch (activation) {
    case ACTIVATION_RELU:
        return v < 0 ? 0 : v;
    case ACTIVATION_GELU:
        return 0.5 * v * erfc(-v * M_SQRT1_2);
    case ACTIVATION_GELU_TANH:
        return v / (1 + exp(-M_2_SQRTPI * M_SQRT2 * v * (1 + 0.044715 * v * v)));
    case ACTIVATION_SILU:
        return v / (1 + exp(-v));
    default:
        return v;
    }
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
        multiply(&epilogue, &block->scale_a);
        multiply(&epilogue, &block->scale_b);
    }
    multiply_add(&epilogue, block->beta, &block->c);
    multiply_add(&epilogue, 1, &block->bias);
    if (block->activation != ACTIVATION_NONE)
        for (size_t i = 0; i < epilogue.count; i++)
            v[i] = activate(block->activation, v[i]);
    return epilogue.single ? pack(&values, ELEMENT_F32, scratch->sums) : values;
}

static bool sums_are_final(const struct problem *block)
{
    return block->a.type != ELEMENT_INT8 && block->alpha == 1 && !block->scale_a.data &&
           !block->scale_b.data && !block->c.data && !block->bias.data &&
           block->activation == ACTIVATION_NONE;
}

void block_run(const struct problem *block, struct block_scratch *scratch)
{
    struct matrix result = sum_over_k(block, scratch);
    if (block->d.type == ELEMENT_INT32) {
        add_integers(&result, &block->c, scratch->a);
        add_integers(&result, &block->bias, scratch->a);
    } else if (!sums_are_final(block)) {
        result = finish_reals(block, &result, scratch);
    }
    number_convert_matrix(&block->d, &result);
}
