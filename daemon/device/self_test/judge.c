/* The reference: problem.h's formula in f64, one element at a time. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/device/self_test/trial.h"
#include "proto/problem/number.h"

/* The elements of D that share a weight and a range of k. */
struct block {
    int64_t group; /* Of the bias and B's scales. */
    int64_t d_group, row, rows, k_start, depth;
    bool blank;
};

struct mismatches {
    int64_t count, nans, low_row, high_row, low_col, high_col;
    int64_t group, row, col; /* The first. */
    double got, wanted;
};

struct judge {
    const struct trial *trial;
    struct problem inputs; /* In the `before` image. */
    struct matrix result;
    const struct weight *weight; /* Or NULL. */
    int64_t row_period, col_period;
    double *b_cols, *sums; /* One period of each. */
    struct judge *gate;    /* Only for its sums, or NULL. */
    struct mismatches wrong;
};

static double value_at(const struct matrix *matrix, int64_t group, int64_t row, int64_t col)
{
    return number_load(matrix->type, element_of(matrix, group, row, col));
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static void add_multiple(double *restrict sums, double a, const double *restrict b, int64_t count)
{
    for (int64_t j = 0; j < count; j += 4) /* So that the loop is vectorised. */
        for (int i = 0; i < 4; i++)
            sums[j + i] += a * b[j + i];
}

static int64_t sum_cols(const struct judge *judge)
{
    return (judge->col_period + 3) / 4 * 4;
}

static double a_value(const struct problem *inputs, int64_t row, int64_t k)
{
    return value_at(&inputs->a, 0, inputs->gate.a_rows ? inputs->a.rows - 1 - row : row, k) *
           (inputs->has_block_scales ? value_at(&inputs->scale_a, 0, row, k / SCALE_BLOCK) : 1);
}

static double b_value(const struct judge *judge, int64_t group, int64_t k, int64_t col)
{
    const struct problem *inputs = &judge->inputs;
    struct matrix b = inputs->b;
    if (judge->weight)
        return weight_value(judge->weight, b.groups > 1 ? group : 0, k, col);
    if (inputs->b_offsets)
        b.group_stride = inputs->b_offsets[1]; /* A trial's weights are evenly spaced. */
    return value_at(&b, group, k, col) *
           (inputs->has_block_scales
                ? value_at(&inputs->scale_b, group, k / SCALE_BLOCK, col / SCALE_BLOCK)
                : 1);
}

static void sum_block(struct judge *judge, const struct block *block)
{
    const int64_t cols = sum_cols(judge), depth = block->rows > 0 ? block->depth : 0;
    for (int64_t k = 0; k < depth; k++)
        for (int64_t j = 0; j < judge->col_period; j++)
            judge->b_cols[k * cols + j] = b_value(judge, block->group, block->k_start + k, j);
    for (int64_t i = 0; i < least(block->rows, judge->row_period); i++) {
        double *sums = &judge->sums[i * cols];
        memset(sums, 0, cols * sizeof *sums);
        for (int64_t k = 0; k < depth; k++)
            add_multiple(sums, a_value(&judge->inputs, block->row + i, block->k_start + k),
                         &judge->b_cols[k * cols], cols);
    }
}

static double activate(enum activation activation, double v)
{
    switch (activation) {
    case ACTIVATION_RELU:
        return v < 0 ? 0 : v;
    case ACTIVATION_GELU:
        return v / 2 * (1 + erf(v / sqrt(2)));
    case ACTIVATION_GELU_TANH:
        return v / 2 * (1 + tanh(sqrt(2 / M_PI) * (v + 0.044715 * v * v * v)));
    case ACTIVATION_SILU:
        return v / (1 + exp(-v));
    case ACTIVATION_QUICK_GELU:
        return v / (1 + exp(-1.702 * v));
    default:
        return v;
    }
}

/* All but the activation. */
static double finish(const struct problem *inputs, const struct block *block, int64_t row,
                     int64_t col, double sum)
{
    double v = 0;
    if (block->depth > 0) {
        v = (inputs->carry.data ? sum + value_at(&inputs->carry, 0, row, col) : sum) *
            inputs->alpha;
        if (inputs->scale_a.data && !inputs->has_block_scales)
            v *= value_at(&inputs->scale_a, 0, row, 0) *
                 value_at(&inputs->scale_b, block->group, 0, col);
    }
    if (inputs->c.data)
        v += inputs->beta * value_at(&inputs->c, block->d_group, row, col);
    if (inputs->bias.data)
        v += value_at(&inputs->bias, block->group, 0, col);
    return v;
}

static double element_value(const struct judge *judge, const struct block *block, int64_t i,
                            int64_t col)
{
    const int64_t at = i % judge->row_period * sum_cols(judge) + col % judge->col_period;
    const double v = finish(&judge->inputs, block, block->row + i, col, judge->sums[at]);
    if (!judge->gate)
        return activate(judge->inputs.activation, v);
    const double limit = judge->inputs.gate.limit;
    const double gate =
        finish(&judge->gate->inputs, block, block->row + i, col, judge->gate->sums[at]);
    return activate(judge->inputs.activation, fmin(gate, limit)) *
           (fmax(fmin(v, limit), -limit) + judge->inputs.gate.offset);
}

/* The relative step between neighbouring values. */
static double spacing(enum element type)
{
    switch (type) {
    case ELEMENT_BF16:
        return 0x1p-7;
    case ELEMENT_F16:
        return 0x1p-10;
    case ELEMENT_F64:
        return 0x1p-52;
    case ELEMENT_INT32:
        return 0;
    default:
        return 0x1p-23;
    }
}

/* Noisy inputs are below 1, so each of `depth` steps adds at most a fixed error. */
static double tolerance(const struct judge *judge, int64_t depth, double wanted)
{
    const struct problem *inputs = &judge->inputs;
    const bool noisy = judge->trial->scenario.traits & NOISY;
    if ((!noisy && inputs->activation <= ACTIVATION_RELU) || !isfinite(wanted))
        return 0;
    const double unit = spacing(inputs->d.type == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32);
    double step = inputs->tf32 || element_is_fp8(inputs->a.type) ? 0x1p-12 : 8 * unit;
    if (inputs->a.type == ELEMENT_INT8 && inputs->d.type != ELEMENT_INT32)
        step = 0x1p-16; /* The sum is exact, but the epilogue rounds large values. */
    return (spacing(inputs->d.type) + 8 * unit) * fabs(wanted) + 64 * unit +
           (noisy ? step * (double)depth : 0);
}

static void note(struct mismatches *wrong, int64_t group, int64_t row, int64_t col, double got,
                 double wanted)
{
    if (wrong->count == 0)
        *wrong = (struct mismatches){0, 0, row, row, col, col, group, row, col, got, wanted};
    wrong->count++;
    wrong->nans += isnan(got) != 0;
    wrong->low_row = least(wrong->low_row, row);
    wrong->low_col = least(wrong->low_col, col);
    wrong->high_row = row > wrong->high_row ? row : wrong->high_row;
    wrong->high_col = col > wrong->high_col ? col : wrong->high_col;
}

static double rounded(enum element type, double value)
{
    uint64_t element;
    number_store(type, &element, value);
    return number_load(type, &element);
}

static void judge_block(struct judge *judge, const struct block *block)
{
    const struct matrix *result = &judge->result;
    sum_block(judge, block);
    if (judge->gate)
        sum_block(judge->gate, block);
    for (int64_t i = 0, row = block->row; i < block->rows; i++, row++) {
        for (int64_t col = 0; col < result->cols; col++) {
            const double exact = block->blank ? 0 : element_value(judge, block, i, col);
            const double got = value_at(result, block->d_group, row, col);
            const double wanted = got == exact ? exact : rounded(result->type, exact);
            if (got != wanted && !(isnan(got) && isnan(wanted)) &&
                !(fabs(got - wanted) <= tolerance(judge, block->depth, wanted)))
                note(&judge->wrong, block->d_group, row, col, got, wanted);
        }
    }
}

static void judge_blocks(struct judge *judge)
{
    const struct problem *inputs = &judge->inputs;
    const int64_t m = inputs->d.rows, k = inputs->a.data ? inputs->a.cols : 0;
    if (inputs->ragged == RAGGED_NONE) {
        judge_block(judge, &(struct block){.rows = m, .depth = k});
        return;
    }
    int64_t start = 0;
    for (int64_t g = 0; g < inputs->sizes.cols; g++) {
        const int64_t size = (int64_t)value_at(&inputs->sizes, 0, 0, g);
        if (inputs->ragged == RAGGED_M)
            judge_block(judge, &(struct block){.group = g, .row = start, .rows = size, .depth = k});
        else
            judge_block(judge, &(struct block){g, g, 0, m, start, k > 0 ? size : 0, false});
        start += size;
    }
    if (inputs->ragged == RAGGED_M)
        judge_block(judge, &(struct block){.row = start, .rows = m - start, .blank = true});
}

static enum status report(const struct judge *judge, int index, struct error *error)
{
    const struct mismatches *wrong = &judge->wrong;
    const struct matrix *d = &judge->result;
    return failure(error, STATUS_DEVICE_LOST,
                   "problem %d (%" PRId64 "x%" PRId64 "x%" PRId64 ", summation %u): D[%" PRId64
                   "][%" PRId64 "][%" PRId64 "] is %.9g, not %.9g; %" PRId64 " wrong, %" PRId64
                   " of them NaN, in rows %" PRId64 "-%" PRId64 " and columns %" PRId64 "-%" PRId64,
                   index, d->rows, d->cols, judge->inputs.a.cols, judge->inputs.summation,
                   wrong->group, wrong->row, wrong->col, wrong->got, wrong->wanted, wrong->count,
                   wrong->nans, wrong->low_row, wrong->high_row, wrong->low_col, wrong->high_col);
}

/* False without the memory. Its `sums` are to be freed. */
static bool judge_init(struct judge *judge, const struct trial *trial, const struct rig *rig,
                       const struct problem *problem, const struct weight *weight)
{
    const bool repeats = !problem->b_coding && !problem->has_block_scales;
    *judge = (struct judge){
        trial,
        *problem,
        .result = rig_view(rig, rig->after, &problem->d),
        .weight = problem->b_coding ? weight : NULL,
        .row_period = problem->has_block_scales ? problem->d.rows : trial->row_period,
        .col_period = repeats ? least(problem->d.cols, TRIAL_COL_PERIOD) : problem->d.cols};
    for (int operand = 0; operand < OPERAND_COUNT; operand++)
        judge->inputs.operands[operand] = rig_view(rig, rig->before, &problem->operands[operand]);
    judge->inputs.carry = rig_view(rig, rig->before, &problem->carry);
    judge->sums = calloc((judge->row_period + problem->a.cols) * sum_cols(judge), sizeof(double));
    if (judge->sums)
        judge->b_cols = judge->sums + judge->row_period * sum_cols(judge);
    return judge->sums;
}

static enum status judge_problem(const struct trial *trial, const struct rig *rig, int index,
                                 struct error *error)
{
    const struct problem *problem = &trial->problems[index];
    struct judge judge, gate = {0};
    bool has_memory = judge_init(&judge, trial, rig, problem, &trial->weights[index][0]);
    if (has_memory && problem->gate.is_there) {
        const struct problem other = problem_of_gate(problem);
        has_memory = judge_init(&gate, trial, rig, &other, &trial->weights[index][1]);
        judge.gate = &gate;
    }
    if (has_memory)
        judge_blocks(&judge);
    free(judge.sums);
    free(gate.sums);
    if (!has_memory)
        return failure(error, STATUS_NO_MEMORY, "no memory for the reference");
    return judge.wrong.count == 0 ? STATUS_OK : report(&judge, index, error);
}

/* Only a device that stacks promises that a row's bits do not depend on m. */
static enum status judge_twin(const struct trial *trial, const struct rig *rig, int index,
                              struct error *error)
{
    const struct problem *first = &trial->problems[0], *twin = &trial->problems[index];
    if (!(trial->scenario.traits & TWINS) || !rig->device->stacks ||
        twin->summation != first->summation)
        return STATUS_OK;
    const struct matrix one = rig_view(rig, rig->after, &first->d);
    const struct matrix other = rig_view(rig, rig->after, &twin->d);
    for (int64_t i = 0; i < other.rows; i++)
        for (int64_t j = 0; j < other.cols; j++)
            if (memcmp(element_of(&one, 0, i, j), element_of(&other, 0, i, j),
                       element_size(one.type)) != 0)
                return failure(error, STATUS_DEVICE_LOST,
                               "D[%" PRId64 "][%" PRId64
                               "] is %a in problem 0, but %a in its twin %d of %" PRId64 " rows",
                               i, j, value_at(&one, 0, i, j), value_at(&other, 0, i, j), index,
                               other.rows);
    return STATUS_OK;
}

/* With each D put back as it was, nothing may differ. */
static enum status judge_surroundings(const struct trial *trial, struct rig *rig,
                                      struct error *error)
{
    for (int i = 0; i < trial->problem_count; i++) {
        const struct matrix to = rig_view(rig, rig->after, &trial->problems[i].d);
        const struct matrix from = rig_view(rig, rig->before, &trial->problems[i].d);
        matrix_copy(&to, &from);
    }
    const int64_t offset = rig_difference(rig, rig->before, rig->after);
    if (offset < 0)
        return STATUS_OK;
    int index = trial->problem_count - 1;
    while (index > 0 && (char *)trial->problems[index].d.data > rig->memory + offset)
        index--;
    const struct matrix *d = &trial->problems[index].d;
    return failure(error, STATUS_DEVICE_LOST,
                   "a write outside D, %td bytes from the start of problem %d's, which is %" PRId64
                   "x%" PRId64 " with strides %" PRId64 ", %" PRId64,
                   rig->memory + offset - (char *)d->data, index, d->rows, d->cols, d->row_stride,
                   d->col_stride);
}

enum status trial_judge(const struct trial *trial, struct rig *rig, struct error *error)
{
    const struct ragged_fault wanted = trial_fault(trial), got = *rig->fault;
    if (!got.found != !wanted.found || got.group != wanted.group || got.size != wanted.size)
        return failure(error, STATUS_DEVICE_LOST,
                       "the fault in the sizes is {%d, group %d, size %" PRId64
                       "}, not {%d, group %d, size %" PRId64 "}",
                       got.found, got.group, got.size, wanted.found, wanted.group, wanted.size);
    for (int i = 0; i < trial->problem_count && !wanted.found; i++)
        if (judge_problem(trial, rig, i, error) || judge_twin(trial, rig, i, error))
            return error->status;
    return judge_surroundings(trial, rig, error);
}
