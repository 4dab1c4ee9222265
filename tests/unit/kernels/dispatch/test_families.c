/* Which family and variant gets a problem, and what a failure of the runtime leaves behind. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "tests/support/main.h"
#include "tests/unit/kernels/dispatch/lists.h"

static const struct {
    int capability;
    bool portable;
    const char *order; /* For each of `inputs` alone. */
    int usable;
} gpus[] = {
    {90, false, "HHHHHuPuPHHHHHHH", 56 + 8},
    {90, true, "uPuPuPuPuPuPuPuPuPuP", 20},
    {80, false, "uPuPuPuPuPuPuPuPuPuP", 20},
    {100, false, "uPuPuPuPuPuPuPuPuPuP", 20},
};

static const struct {
    enum element type;
    const char *name;
} inputs[ARITHMETIC_COUNT] = {
    {ELEMENT_BF16, "-bf16-"},
    {ELEMENT_F16, "-f16-"},
    {ELEMENT_E5M2, "-fp8-"},
    {ELEMENT_INT8, "-int8-"},
    {ELEMENT_F32, "-tf32-"},
    {ELEMENT_F32, "-f32-"},
    {ELEMENT_F64, "-f64-"},
    {ELEMENT_BF16, "-coded-bf16-"},
    {ELEMENT_F16, "-coded-f16-"},
    {ELEMENT_E4M3, "-scaled-fp8-"},
    {ELEMENT_BF16, "-gated-bf16-"},
    {ELEMENT_F16, "-gated-f16-"},
    {ELEMENT_BF16, "-gated-coded-bf16-"},
    {ELEMENT_F16, "-gated-coded-f16-"},
};

enum {
    GPU_COUNT = sizeof gpus / sizeof *gpus
};

enum {
    N = 504,
    K = 256
};

/* Makes B an int8 weight, with a scale for each group of a row. */
static void quantize(struct problem *problem, int64_t group_cols)
{
    static struct coding coding;
    coding = (struct coding){
        .terms = {FORMAT_INT8, N, K, 1, group_cols, 0},
        .planes = {{problem->b.data, ELEMENT_INT8, 1, N, K, 0, K, 1},
                   {problem->b.data, ELEMENT_F32, 1, N, howmany(K, group_cols), 0, K, 1}}};
    problem->b.row_stride = 1;
    problem->b.col_stride = K;
    problem->b_coding = &coding;
}

static struct problem problem_of(enum arithmetic arithmetic, int64_t group_cols)
{
    struct problem problem = dense(inputs[arithmetic].type, 300, N, K);
    problem.tf32 = arithmetic == ARITHMETIC_TF32;
    problem.has_block_scales = arithmetic == ARITHMETIC_SCALED_FP8;
    problem = placed(problem, 0);
    if (arithmetic_is_coded(arithmetic))
        quantize(&problem, group_cols);
    if (arithmetic_is_gated(arithmetic))
        problem.gate = (struct gate){true, .b_coding = problem.b_coding};
    problem.row_invariant = true;
    return problem;
}

static bool is_possible(const struct problem *problem)
{
    return !problem->gate.is_there || planner_gates(kernels_gpu(kernels), problem);
}

START_TEST(a_problem_goes_to_the_first_family_that_has_its_arithmetic)
{
    open_kernels(gpus[_i].capability, gpus[_i].portable);
    for (enum arithmetic arithmetic = 0; arithmetic < ARITHMETIC_COUNT; arithmetic++) {
        const struct problem problem = problem_of(arithmetic, K);
        if (!is_possible(&problem))
            continue;
        multiply(&problem, 1);
        ck_assert_int_eq(mock.grids[mock.grid_count - 1].arithmetic, arithmetic);
    }
    ck_assert_str_eq(mock_order(), gpus[_i].order);
    for (int i = 0; i < mock.grid_count; i++)
        if (mock.grids[i].kernel == MOCK_UPLOAD)
            ck_assert_int_eq(mock.grids[i].early, gpus[_i].capability == 90);
    close_kernels();
}
END_TEST

START_TEST(a_weight_that_sm90_cannot_read_goes_to_portable)
{
    open_kernels(90, false);
    for (int64_t group_cols = 16; group_cols <= 64; group_cols += 16) {
        const struct problem problem = problem_of(ARITHMETIC_CODED_BF16, group_cols);
        multiply(&problem, 1);
    }
    ck_assert_str_eq(mock_order(), "uPHuPH");
    close_kernels();
}
END_TEST

/* A plan is made before its lists' offsets have a place. */
START_TEST(choosing_a_family_reads_no_offsets)
{
    open_kernels(90, false);
    struct problem problem = problem_of(ARITHMETIC_CODED_BF16, 32);
    struct coding listed = *problem.b_coding;
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        listed.offsets[plane] = (const int64_t *)8;
    problem.b_coding = &listed;
    ck_assert_int_eq(family_of(kernels_gpu(kernels), &problem), FAMILY_SM90);
    close_kernels();
}
END_TEST

static void require_name(const char *name, const struct mock_grid *grid)
{
    char expected[64];
    const char *type = inputs[grid->arithmetic].name;
    const struct sm90_cluster cluster = grid->cluster;
    if (grid->kernel == MOCK_PORTABLE)
        snprintf(expected, sizeof expected, "portable%s%s", type,
                 cluster.block_cols == 128 ? "128x128" : "32x64");
    else if (cluster.is_slim)
        snprintf(expected, sizeof expected, "sm90%sslim", type);
    else if (cluster.down + cluster.across == 0)
        snprintf(expected, sizeof expected, "sm90%s%d", type, cluster.block_cols);
    else
        snprintf(expected, sizeof expected, "sm90%s%d-%dx%d", type, cluster.block_cols,
                 1 << cluster.down, 1 << cluster.across);
    ck_assert_str_eq(name, expected);
}

START_TEST(a_forced_variant_runs_what_it_takes_and_is_what_its_name_says)
{
    open_kernels(gpus[_i].capability, gpus[_i].portable);
    int usable = 0;
    for (int variant = 0; variant < kernels_variant_count(); variant++) {
        kernels_force_variant(kernels, variant);
        int taken = 0;
        for (enum arithmetic arithmetic = 0; arithmetic < ARITHMETIC_COUNT; arithmetic++) {
            const bool is_portable = variant_at(variant)->family == FAMILY_PORTABLE;
            const struct problem problem = problem_of(arithmetic, is_portable ? 20 : K);
            if (!is_possible(&problem))
                continue;
            const uint64_t before = kernels_variant_grids(kernels, variant);
            multiply(&problem, 1);
            const bool takes = kernels_variant_takes(kernels, variant, &problem);
            ck_assert_uint_eq(kernels_variant_grids(kernels, variant) - before, takes);
            if (takes)
                require_name(kernels_variant_name(variant), &mock.grids[mock.grid_count - 1]);
            taken += takes;
        }
        ck_assert_int_eq(taken, kernels_variant_usable(kernels, variant));
        usable += taken;
    }
    ck_assert_int_eq(usable, gpus[_i].usable);
    close_kernels();
}
END_TEST

static const struct mock_grid *grid_of_pair(struct problem first, struct problem second)
{
    const struct problem pair[] = {first, second};
    multiply(pair, 2);
    return &mock.grids[mock.grid_count - 1];
}

START_TEST(a_kernel_lacks_only_code_that_no_task_of_its_grid_needs)
{
    static float bars[300];
    open_kernels(90, false);
    for (enum arithmetic arithmetic = 0; arithmetic < ARITHMETIC_F64; arithmetic++) {
        const struct problem plain = problem_of(arithmetic, K);
        struct problem scaled = plain, sifted = plain;
        scaled.alpha = 2;
        sifted.sieve.bars = bars;
        ck_assert_int_eq(grid_of_pair(plain, plain)->is_lean, arithmetic <= ARITHMETIC_F16);
        ck_assert(!grid_of_pair(plain, scaled)->is_lean);
        ck_assert(!grid_of_pair(plain, sifted)->is_lean);
        ck_assert(!grid_of_pair(plain, scaled)->has_sieve);
        ck_assert_int_eq(grid_of_pair(plain, sifted)->has_sieve, arithmetic == ARITHMETIC_F32);
    }
    close_kernels();
}
END_TEST

START_TEST(the_tile_check_sees_a_wrong_swizzle)
{
    struct error error;
    open_kernels(90, false);
    ck_assert_int_eq(kernels_check_tile_layout(kernels, &error), STATUS_OK);
    mock.unswizzled = true;
    ck_assert_int_eq(kernels_check_tile_layout(kernels, &error), STATUS_DEVICE_LOST);
    ck_assert_ptr_nonnull(strstr(error.message, "wgmma would read"));
    close_kernels();
    open_kernels(90, true);
    ck_assert_int_eq(kernels_check_tile_layout(kernels, &error), STATUS_UNSUPPORTED);
    close_kernels();
}
END_TEST

START_TEST(a_failure_to_load_leaks_nothing)
{
    open_kernels(90, false);
    const int calls = mock.calls;
    close_kernels();
    for (int call = 1; call <= calls; call++) {
        struct error error;
        mock_reset(90);
        mock.failing_call = call;
        const enum status status =
            kernels_create(NULL, &(struct kernels_options){0}, &kernels, &error);
        require(status == STATUS_NO_MEMORY || status == STATUS_DEVICE_LOST,
                "the failure of call %d gave status %d", call, status);
        require(mock.resources == 0, "the failure of call %d leaks", call);
    }
}
END_TEST

/* Returns whether the list made as many calls as `call`. */
static bool fail_in_list(int call)
{
    open_kernels(90, false);
    const struct problem problems[] = {
        placed(dense(ELEMENT_BF16, 128, 128, 65536), 0),
        placed(ragged(dense(ELEMENT_BF16, 64, 64, 64), RAGGED_M, 4), 1),
        placed(dense(ELEMENT_F64, 64, 64, 64), 2),
    };
    struct error error;
    mock.failing_call = mock.calls + call;
    const enum status status = kernels_multiply(kernels, problems, 3, &error);
    const bool reached = mock.calls >= mock.failing_call;
    ck_assert_int_eq(status, reached ? STATUS_DEVICE_LOST : STATUS_OK);
    ck_assert_int_le(mock.calls, mock.failing_call);
    close_kernels();
    return reached;
}

START_TEST(a_failure_to_enqueue_is_reported_and_ends_the_list)
{
    int call = 1;
    while (fail_in_list(call))
        call++;
    ck_assert_str_eq(mock_order(), "sHruP");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("families");
    TCase *cases = tcase_create("families");
    tcase_set_timeout(cases, 120);
    tcase_add_loop_test(cases, a_problem_goes_to_the_first_family_that_has_its_arithmetic, 0,
                        GPU_COUNT);
    tcase_add_loop_test(cases, a_forced_variant_runs_what_it_takes_and_is_what_its_name_says, 0,
                        GPU_COUNT);
    tcase_add_test(cases, a_weight_that_sm90_cannot_read_goes_to_portable);
    tcase_add_test(cases, choosing_a_family_reads_no_offsets);
    tcase_add_test(cases, a_kernel_lacks_only_code_that_no_task_of_its_grid_needs);
    tcase_add_test(cases, the_tile_check_sees_a_wrong_swizzle);
    tcase_add_test(cases, a_failure_to_load_leaks_nothing);
    tcase_add_test(cases, a_failure_to_enqueue_is_reported_and_ends_the_list);
    suite_add_tcase(suite, cases);
    return suite;
}
