#include "tests/bench/kernels/workload.h"

#include <assert.h>
#include <inttypes.h>

#include "tests/bench/common/process.h"
#include "tests/bench/common/twister.h"
#include "tests/bench/kernels/probe.h"

enum {
    ROTATION_L2_MULTIPLE = 4,
    ROTATION_MOST_BYTES = 1 << 30, /* Where inputs are tiny, outputs must not fill the card. */
    CHECK_SAMPLES = 32768,
    MIXED_SEED = 1,
    MIXED_MULTIPLE = 64
};

struct workload *workload_open(cudaStream_t stream, int64_t l2_bytes)
{
    struct workload *workload = allocate(1, sizeof *workload);
    workload->stream = stream;
    workload->l2_bytes = l2_bytes;
    gpu_reserve(&workload->device_sizes, sizeof workload->sizes);
    gpu_reserve(&workload->verdict, sizeof(struct probe_verdict));
    GPU(cudaMallocHost((void **)&workload->fault, sizeof *workload->fault));
    return workload;
}

/* Places a matrix with no gaps after the `used_bytes` that a set has so far. */
static struct matrix place(struct workload *workload, size_t *used_bytes, struct matrix shape,
                           bool in_columns)
{
    shape.data = (void *)*used_bytes;
    shape.group_stride = shape.groups > 1 ? shape.rows * shape.cols : 0;
    shape.row_stride = in_columns ? 1 : shape.cols;
    shape.col_stride = in_columns ? shape.rows : 1;
    *used_bytes += gpu_aligned(matrix_bytes(&shape));
    workload->moved_bytes += (double)matrix_bytes(&shape);
    return shape;
}

static void add_problem(struct workload *workload, enum ragged ragged, int64_t m, int64_t n,
                        int64_t k)
{
    const struct kernel_case *c = workload->source;
    const enum element output =
        element_is_fp8(c->type) ? ELEMENT_BF16 : element_default_output(c->type);
    const bool gradient = ragged == RAGGED_K;
    struct matrix a = {.type = c->type, .groups = 1, .rows = m, .cols = k};
    struct matrix b = {.type = c->type, .groups = 1, .rows = k, .cols = n};
    struct matrix d = {.type = output, .groups = 1, .rows = m, .cols = n};

    struct problem *problem = &workload->problems[workload->count++];
    *problem =
        (struct problem){.alpha = 1,
                         .beta = c->adds_c,
                         .activation = c->bias_and_gelu ? ACTIVATION_GELU_TANH : ACTIVATION_NONE,
                         .ragged = ragged,
                         .tf32 = c->tf32,
                         .row_invariant = c->row_invariant};
    if (ragged != RAGGED_NONE) {
        (gradient ? &d : &b)->groups = c->count;
        problem->fault = workload->fault;
        problem->sizes = (struct matrix){
            workload->device_sizes.data, ELEMENT_INT32, 1, 1, c->count, 0, c->count, 1};
    }
    problem->a = place(workload, &workload->input_bytes, a, c->a_in_columns || gradient);
    problem->b = place(workload, &workload->input_bytes, b, !c->b_in_rows && !gradient);
    problem->d = place(workload, &workload->output_bytes, d, false);
    if (c->adds_c)
        problem->c = place(workload, &workload->input_bytes, d, false);
    if (c->bias_and_gelu) {
        const struct matrix bias = {.type = output, .groups = 1, .rows = 1, .cols = n};
        problem->bias = place(workload, &workload->input_bytes, bias, false);
    }
    workload->flops += 2.0 * (double)m * (double)n * (double)k;
}

static void add_mixed(struct workload *workload)
{
    const struct kernel_case *c = workload->source;
    struct twister twister;
    twister_init(&twister, MIXED_SEED);
    for (int i = 0; i < c->count; i++) {
        const int64_t m = 1 + twister_next(&twister) % c->m;
        const int64_t n = MIXED_MULTIPLE * (1 + twister_next(&twister) % (c->n / MIXED_MULTIPLE));
        const int64_t k = MIXED_MULTIPLE * (1 + twister_next(&twister) % (c->k / MIXED_MULTIPLE));
        add_problem(workload, RAGGED_NONE, m, n, k);
    }
}

/* The gradient of n×k weights is dyᵀ·x, with dy and x lying as the layer has them. */
static void add_layer(struct workload *workload)
{
    const struct kernel_case *c = workload->source;
    case_group_sizes(c, workload->sizes);
    *workload->fault = (struct ragged_fault){0};
    GPU(cudaMemcpyAsync(workload->device_sizes.data, workload->sizes, sizeof workload->sizes,
                        cudaMemcpyHostToDevice, workload->stream));
    if (c->kind == CASE_RAGGED)
        add_problem(workload, RAGGED_M, c->m, c->n, c->k);
    else
        add_problem(workload, RAGGED_K, c->n, c->k, c->m);
}

static int sets_needed(const struct workload *workload)
{
    const size_t wanted = ROTATION_L2_MULTIPLE * (size_t)workload->l2_bytes / workload->input_bytes;
    const size_t most = ROTATION_MOST_BYTES / workload->output_bytes;
    return 2 + (int)(wanted < most ? wanted : most);
}

void workload_load(struct workload *workload, const struct kernel_case *c)
{
    assert(c->count <= WORKLOAD_MOST);
    workload->source = c;
    workload->count = workload->input_bytes = workload->output_bytes = 0;
    workload->flops = workload->moved_bytes = 0;
    if (c->kind == CASE_DENSE)
        add_problem(workload, RAGGED_NONE, c->m, c->n, c->k);
    else if (c->kind == CASE_MIXED)
        add_mixed(workload);
    else
        add_layer(workload);

    assert(workload->input_bytes > 0 && workload->output_bytes > 0);
    workload->sets = sets_needed(workload);
    workload->last_set = 0;
    const size_t input_bytes = (size_t)workload->sets * workload->input_bytes;
    gpu_reserve(&workload->inputs, input_bytes);
    gpu_reserve(&workload->outputs, (size_t)workload->sets * workload->output_bytes);
    probe_fill(workload->stream, workload->inputs.data, c->type,
               input_bytes / element_size(c->type));
    GPU(cudaStreamSynchronize(workload->stream));
}

int workload_next_set(struct workload *workload)
{
    return workload->last_set = (workload->last_set + 1) % workload->sets;
}

static char *set_outputs(const struct workload *workload, int set)
{
    return workload->outputs.data + (size_t)set * workload->output_bytes;
}

struct problem workload_problem(const struct workload *workload, int set, size_t index)
{
    char *inputs = workload->inputs.data + (size_t)set * workload->input_bytes;
    struct problem problem = workload->problems[index];
    problem.a.data = inputs + (size_t)problem.a.data;
    problem.b.data = inputs + (size_t)problem.b.data;
    problem.d.data = set_outputs(workload, set) + (size_t)problem.d.data;
    if (workload->source->adds_c)
        problem.c.data = inputs + (size_t)problem.c.data;
    if (workload->source->bias_and_gelu) /* cuBLASLt's plan holds its address, so there is one. */
        problem.bias.data = workload->inputs.data + (size_t)problem.bias.data;
    return problem;
}

void workload_poison(struct workload *workload, int set)
{
    GPU(cudaMemsetAsync(set_outputs(workload, set), 0xff, workload->output_bytes,
                        workload->stream));
}

/* Tight enough to notice one term missing from a sum of 4,096, or tf32 standing in for f32. */
static struct probe_check tolerance(const struct problem *problem, double slack)
{
    static const double rounding[ELEMENT_COUNT] = {
        [ELEMENT_BF16] = 0x1p-8, [ELEMENT_F16] = 0x1p-11};
    static const double noise[ELEMENT_COUNT] = {
        [ELEMENT_BF16] = 4e-3, [ELEMENT_F16] = 4e-3, [ELEMENT_E4M3] = 1e-2,
        [ELEMENT_E5M2] = 1e-2, [ELEMENT_F32] = 2e-4, [ELEMENT_F64] = 1e-12,
    };
    return (struct probe_check){
        .rounding = rounding[problem->d.type],
        .noise = slack * (problem->tf32 ? 1e-2 : noise[problem->a.type]),
    };
}

/* One group of a ragged problem, as a dense product. */
static void cut_group(struct probe_check *check, const struct problem *problem, int group,
                      int64_t start, int64_t size)
{
    const struct matrix *a = &problem->a, *b = &problem->b, *d = &problem->d;
    if (problem->ragged == RAGGED_M) {
        check->a = matrix_window(a, start, 0, size, a->cols);
        check->b = matrix_group(b, group);
        check->d = matrix_window(d, start, 0, size, d->cols);
    } else {
        check->a = matrix_window(a, 0, start, a->rows, size);
        check->b = matrix_window(b, start, 0, size, b->cols);
        check->d = matrix_group(d, group);
    }
}

static void compare_products(struct workload *workload, int set, double slack)
{
    const int products = workload->source->kind == CASE_DENSE ? 1 : workload->source->count;
    int64_t start = 0;
    for (int i = 0; i < products; i++) {
        const struct problem problem =
            workload_problem(workload, set, workload->count > 1 ? (size_t)i : 0);
        struct probe_check check = tolerance(&problem, slack);
        check.product = i;
        check.samples = CHECK_SAMPLES / products;
        if (problem.ragged == RAGGED_NONE) {
            check.a = problem.a;
            check.b = problem.b;
            check.c = problem.c;
            check.d = problem.d;
            check.bias = problem.bias;
            check.has_gelu = problem.activation == ACTIVATION_GELU_TANH;
        } else {
            cut_group(&check, &problem, i, start, workload->sizes[i]);
            start += workload->sizes[i];
        }
        if (!matrix_is_empty(&check.d))
            probe_compare(workload->stream, &check, (void *)workload->verdict.data);
    }
}

bool workload_check(struct workload *workload, int set, double slack, const char *who,
                    struct row *row)
{
    struct probe_verdict verdict;
    GPU(cudaMemsetAsync(workload->verdict.data, 0, sizeof verdict, workload->stream));
    compare_products(workload, set, slack);
    GPU(cudaMemcpyAsync(&verdict, workload->verdict.data, sizeof verdict, cudaMemcpyDeviceToHost,
                        workload->stream));
    GPU(cudaStreamSynchronize(workload->stream));
    if (verdict.wrong > 0)
        row_note(row,
                 "%s is WRONG in %u places: product %d has %g at (%" PRId64 ", %" PRId64
                 "), not %g",
                 who, verdict.wrong, verdict.product, verdict.got, verdict.row, verdict.col,
                 verdict.expected);
    return verdict.wrong == 0;
}
