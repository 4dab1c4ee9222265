/* neighbour-ragged: one small client, while this process loops on a long ragged product. */
#include <math.h>
#include <stdlib.h>

#include "proto/problem/number.h"
#include "tests/bench/common/sample.h"
#include "tests/bench/common/twister.h"
#include "tests/bench/kernels/cases.h"
#include "tests/bench/sharing/suite.h"

enum {
    PERIOD = 2 * 524287, /* The inputs are gigabytes, so they repeat this many random values. */
    MOST_GROUPS = 8
};

/* A resident product, with A stored m×k and each B n×k. Ragged K has one group. */
struct heavy {
    const char *p99_name, *call_name;
    gemmd_ragged ragged;
    gemmd_type type;
    struct kernel_case shape;
    int32_t sizes[MOST_GROUPS];
    char *a_values, *b_values;
    gemmd_problem problem;
};

static char *draw_period(enum element type, uint32_t seed)
{
    struct twister twister;
    twister_init(&twister, seed);
    char *values = allocate(PERIOD, element_size(type));
    for (size_t i = 0; i < PERIOD; i++)
        number_store(type, values + i * element_size(type), twister_next(&twister) * 0x1p-31 - 1);
    return values;
}

/* Gives the view a tensor: of zeros, or else of `values` over and over. */
static bool make_resident(gemmd *connection, const struct heavy *heavy, gemmd_view *view,
                          const char *values)
{
    const int64_t count = (view->groups ? view->groups : 1) * view->rows * view->cols;
    const gemmd_array array = {
        .size = sizeof array, .type = heavy->type, .rank = 1, .shape = &count};
    const uint64_t size = element_size(heavy->shape.type);
    gemmd_status status = gemmd_tensor_create(connection, &array, &view->tensor);
    for (int64_t done = 0; values && status == GEMMD_OK && done < count; done += PERIOD) {
        const int64_t piece = count - done < PERIOD ? count - done : PERIOD;
        status = gemmd_tensor_write(connection, view->tensor, (uint64_t)done * size, values,
                                    (uint64_t)piece * size, NULL);
    }
    return status == GEMMD_OK;
}

static bool place(struct trial *trial, struct heavy *heavy)
{
    struct kernel_case *c = &heavy->shape;
    const struct load load = trial_scaled(trial, (struct load){.m = c->m, .n = c->n, .k = c->k});
    c->m = load.m;
    c->n = load.n;
    c->k = load.k;

    gemmd_problem *problem = &heavy->problem;
    *problem = (gemmd_problem)GEMMD_PROBLEM_INIT;
    problem->ragged = heavy->ragged;
    problem->a = gemmd_matrix(heavy->type, c->m, c->k, NULL);
    problem->b = gemmd_transpose(gemmd_matrix(heavy->type, c->n, c->k, NULL));
    problem->d = gemmd_matrix(heavy->type, c->m, c->n, NULL);
    problem->sizes = gemmd_matrix(GEMMD_INT32, 1, c->count, heavy->sizes);
    gemmd_view *stack = heavy->ragged == GEMMD_RAGGED_M ? &problem->b : &problem->d;
    stack->groups = c->count;
    stack->group_stride = stack->rows * stack->cols;
    if (heavy->ragged == GEMMD_RAGGED_M)
        case_group_sizes(c, heavy->sizes);
    else
        heavy->sizes[0] = (int32_t)c->k;

    return make_resident(trial->connection, heavy, &problem->a, heavy->a_values) &&
           make_resident(trial->connection, heavy, &problem->b, heavy->b_values) &&
           make_resident(trial->connection, heavy, &problem->d, NULL);
}

/* D's first element when `end` is 0, and its last when it is 1. */
static bool check_corner(gemmd *connection, const struct heavy *heavy, int64_t end)
{
    const struct kernel_case *c = &heavy->shape;
    const size_t size = element_size(c->type);
    const int64_t a_start = end * (c->m - 1) * c->k, b_start = end * (c->count * c->n - 1) * c->k;
    double sum = 0, stored;
    for (int64_t i = 0; i < c->k; i++)
        sum += number_load(c->type, heavy->a_values + (size_t)(a_start + i) % PERIOD * size) *
               number_load(c->type, heavy->b_values + (size_t)(b_start + i) % PERIOD * size);
    if (gemmd_tensor_read(connection, heavy->problem.d.tensor,
                          (uint64_t)(end * (c->m * c->n - 1)) * size, &stored, size,
                          NULL) != GEMMD_OK)
        return false;
    const double got = number_load(c->type, &stored);
    if (!(fabs(got - sum) <= fabs(sum) / 128 + sqrt((double)c->k) / 4096))
        die("WRONG: the ragged neighbour has %g in a corner, not %g", got, sum);
    return true;
}

static bool multiply(struct trial *trial, const struct heavy *heavy)
{
    return gemmd_matmul(trial->connection, &heavy->problem, 1, NULL) == GEMMD_OK;
}

/* A failure takes our side out of the trial. */
static void run_window(struct trial *trial, const struct heavy *heavy, double *p99_us,
                       double *call_us)
{
    struct pool *pool = &trial->suite->pools[SIDE_OURS];
    const double start_us = now_us();
    const double end_us = pool_begin(pool, 0, 1, trial->suite->options.window_ms * 1e3);
    int calls = 0;
    do {
        if (!multiply(trial, heavy))
            trial_fail(trial, "repeat the ragged product");
        calls++;
    } while (trial->sides[SIDE_OURS] && now_us() < end_us);
    *call_us = (now_us() - start_us) / calls;

    struct pace pace = {0};
    if (!pool_end(pool, 0, 1, end_us, &pace))
        trial_lose_side(trial, SIDE_OURS);
    *p99_us = pace.p99_us;
}

/* Leaves the small client's p99 in each window, sorted. */
static void measure(struct trial *trial, struct heavy *heavy, double p99s_us[])
{
    const size_t rounds = (size_t)trial->suite->options.rounds;
    double calls_us[SUITE_MOST_ROUNDS];
    if (!place(trial, heavy) || !multiply(trial, heavy) ||
        !check_corner(trial->connection, heavy, 0) || !check_corner(trial->connection, heavy, 1))
        trial_fail(trial, "set up the ragged product");
    for (size_t round = 0; round < rounds && trial->sides[SIDE_OURS]; round++)
        run_window(trial, heavy, &p99s_us[round], &calls_us[round]);
    if (!trial->sides[SIDE_OURS])
        return;
    row_detail(&trial->row, heavy->p99_name, quantile(p99s_us, rounds, 0.5));
    row_detail(&trial->row, heavy->call_name, quantile(calls_us, rounds, 0.5));
}

static void run_beside(struct trial *trial, struct heavy heavy, double p99s_us[])
{
    if (!trial->sides[SIDE_OURS])
        return;
    heavy.a_values = draw_period(heavy.shape.type, 1);
    heavy.b_values = draw_period(heavy.shape.type, 2);
    measure(trial, &heavy, p99s_us);
    free(heavy.b_values);
    free(heavy.a_values);
}

static struct kernel_case mixtral_up(void)
{
    static struct case_list list;
    cases_add_named(&list, (char *[]){(char[]){"mixtral-up"}}, 1);
    return list.cases[0];
}

/* The figure is that beside the worse of the two. Their tensors end with the trial's session. */
void ragged_run(struct trial *trial)
{
    const struct kernel_case long_k = {
        .type = ELEMENT_F64, .m = 64, .n = 64, .k = 1 << 22, .count = 1};
    const struct heavy heavies[] = {
        {"ragged_m_p99_us", "ragged_m_call_us", GEMMD_RAGGED_M, GEMMD_BF16, .shape = mixtral_up()},
        {"ragged_k_p99_us", "ragged_k_call_us", GEMMD_RAGGED_K, GEMMD_F64, .shape = long_k},
    };
    const size_t rounds = (size_t)trial->suite->options.rounds;
    double p99s_us[2][SUITE_MOST_ROUNDS] = {{0}};
    trial_load(trial, 0, 1, &trial->load);
    for (int i = 0; i < 2; i++)
        run_beside(trial, heavies[i], p99s_us[i]);
    if (trial->sides[SIDE_OURS]) {
        double *worse =
            p99s_us[quantile(p99s_us[1], rounds, 0.5) > quantile(p99s_us[0], rounds, 0.5)];
        trial->row.ours = quantile(worse, rounds, 0.5);
        trial->row.ratio = NEIGHBOUR_P99_US / trial->row.ours;
        row_detail(&trial->row, "least", worse[0]);
        row_detail(&trial->row, "most", worse[rounds - 1]);
    }
    trial_report(trial);
}
