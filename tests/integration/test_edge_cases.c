/* Inputs that have broken other GEMM libraries. Each test runs over every transport, and with its
 * operands in every place. */
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/support/placement.h"

static gemmd *connection;
static enum place place;
static struct request request;

static void begin(int index)
{
    connection = connection_open(&shared_daemon, index / PLACE_COUNT);
    place = index % PLACE_COUNT;
}

static void teardown(void)
{
    request_fini(&request);
    gemmd_close(connection);
}

/* Makes the operands, for the test to change before place_and_run. */
static struct sample *prepare(struct recipe recipe)
{
    request_fini(&request);
    recipe_set_places(&recipe, place);
    product_init(&request.product, &recipe);
    return request.product.operands;
}

static void place_and_run(void)
{
    request_place(&request, connection);
    request_run(&request);
}

static void run(struct recipe recipe)
{
    prepare(recipe);
    place_and_run();
}

static double result_at(int64_t group, int64_t row, int64_t col)
{
    return sample_get(&request.product.operands[OPERAND_D].matrix, group, row, col);
}

static struct recipe cut(struct recipe recipe, enum ragged ragged, int64_t groups,
                         const int64_t *sizes)
{
    recipe.ragged = ragged;
    recipe.groups = groups;
    recipe.sizes = sizes;
    return recipe;
}

static struct recipe sized(int kind, int64_t m, int64_t n, int64_t k)
{
    struct recipe recipe = recipe_of_kind(kind);
    recipe.m = m, recipe.n = n, recipe.k = k;
    return recipe;
}

START_TEST(an_empty_ragged_k_group_gives_zeros)
{
    begin(_i);
    run(cut(recipe_plain(ELEMENT_BF16, 8, 8, 8), RAGGED_K, 2, (int64_t[]){8, 0}));
    ck_assert_double_eq(result_at(1, 7, 7), 0);
    run(cut(recipe_plain(ELEMENT_E4M3, 128, 128, 128), RAGGED_K, 2, (int64_t[]){0, 128}));
    ck_assert_double_eq(result_at(0, 127, 127), 0);
}

START_TEST(k_of_zero_needs_no_a_or_b)
{
    begin(_i);
    struct recipe recipe = recipe_plain(ELEMENT_F16, 8, 8, 0);
    for (int turn = 0; turn < 4; turn++) {
        recipe.beta = turn % 2 ? 2 : 0;
        recipe.bias = turn % 2 ? VECTOR_FULL : VECTOR_NONE;
        prepare(recipe);
        request_place(&request, connection);
        request.problem.a = turn < 2 ? gemmd_matrix(GEMMD_F16, 8, 0, NULL) : (gemmd_view){0};
        request.problem.b = turn < 2 ? gemmd_matrix(GEMMD_F16, 0, 8, NULL) : (gemmd_view){0};
        request_run(&request);
    }
}

START_TEST(nan_stays_in_its_ragged_k_group)
{
    begin(_i);
    for (int kind = 0; kind < RECIPE_KIND_COUNT; kind++) {
        const struct sample *operands =
            prepare(cut(sized(kind, 8, 8, 2), RAGGED_K, 2, (int64_t[]){1, 1}));
        for (int i = 0; i < 8; i++) {
            sample_set(&operands[OPERAND_A].matrix, 0, i, 1, NAN);
            sample_set(&operands[OPERAND_B].matrix, 0, 1, i, NAN);
        }
        place_and_run();
        ck_assert_double_finite(result_at(0, 0, 0));
    }
}

START_TEST(rows_past_the_last_group_are_zero)
{
    begin(_i);
    struct recipe recipe = cut(recipe_plain(ELEMENT_BF16, 4, 8, 8), RAGGED_M, 1, (int64_t[]){3});
    run(recipe);
    ck_assert_double_eq(result_at(0, 3, 0), 0);
    recipe.bias = VECTOR_FULL, recipe.beta = 1;
    run(recipe);
}

START_TEST(a_factor_of_zero_keeps_nan_out)
{
    begin(_i);
    for (int kind = 0; kind < RECIPE_KIND_COUNT - 1; kind++) {
        struct recipe recipe = recipe_of_kind(kind);
        prepare(recipe);
        request_place(&request, connection);
        request.problem.c = request.problem.d;
        request_run(&request);

        recipe.alpha = 0, recipe.beta = 1;
        struct sample *operands = prepare(recipe);
        sample_spoil(&operands[OPERAND_A]);
        sample_spoil(&operands[OPERAND_B]);
        place_and_run();
        ck_assert_double_finite(result_at(0, 0, 0));
    }
}

START_TEST(nan_and_infinity_reach_only_their_own_row)
{
    begin(_i);
    struct recipe recipe = recipe_plain(ELEMENT_F16, 5, 24, 40);
    for (recipe.activation = 0; recipe.activation <= ACTIVATION_RELU; recipe.activation++) {
        const struct sample *operands = prepare(recipe);
        sample_set(&operands[OPERAND_A].matrix, 0, 1, 39, NAN);
        sample_set(&operands[OPERAND_A].matrix, 0, 3, 0, INFINITY);
        place_and_run();
        ck_assert_double_nan(result_at(0, 1, 0));
    }
}

START_TEST(odd_strides_and_bases_work)
{
    begin(_i);
    struct sample *operands = prepare(recipe_plain(ELEMENT_F16, 64, 64, 64));
    for (int turn = 0; turn < 2; turn++) {
        for (int operand = 0; operand < OPERAND_COUNT; operand++) {
            struct sample old = operands[operand];
            if (!old.buffer)
                continue;
            struct matrix shape = old.matrix;
            shape.row_stride = turn ? 64 : 65;
            sample_init_strided(&operands[operand], &shape, turn);
            matrix_copy(&operands[operand].matrix, &old.matrix);
            sample_fini(&old);
        }
        place_and_run();
        prepare(request.product.recipe);
    }
}

START_TEST(a_window_of_d_leaves_its_neighbours_alone)
{
    begin(_i);
    struct recipe recipe = recipe_plain(ELEMENT_BF16, 2, 16, 16);
    for (enum layout layout = LAYOUT_PADDED_ROWS; layout < LAYOUT_OUTPUT_COUNT; layout++) {
        recipe.layouts[OPERAND_D] = layout;
        run(recipe);
    }
}

/* The trailing update of an LU factorisation: A22 -= A21 · A12. */
START_TEST(disjoint_windows_of_one_matrix_are_no_overlap)
{
    begin(_i);
    struct sample whole, before;
    struct placement placed;
    sample_init(&whole, &(struct matrix){.type = ELEMENT_F64, .groups = 1, .rows = 50, .cols = 50},
                LAYOUT_COLUMNS);
    sample_fill(&whole, &(struct random){0}, true);
    sample_init_copy(&before, &whole);
    placement_init(&placed, connection, &whole, place == PLACE_SET ? PLACE_TENSOR : place);

    gemmd_problem update = GEMMD_PROBLEM_INIT;
    update.a = view_window(placed.view, 10, 0, 40, 10);
    update.b = view_window(placed.view, 0, 10, 10, 40);
    update.c = update.d = view_window(placed.view, 10, 10, 40, 40);
    update.alpha = -1, update.beta = 1;
    assert_ok(gemmd_matmul(connection, &update, 1, NULL));
    placement_pull(&placed);

    for (int i = 0; i < 50; i++) {
        for (int j = 0; j < 50; j++) {
            double expected = sample_get(&before.matrix, 0, i, j);
            for (int p = 0; p < 10 && i >= 10 && j >= 10; p++)
                expected -=
                    sample_get(&before.matrix, 0, i, p) * sample_get(&before.matrix, 0, p, j);
            require(sample_get(&whole.matrix, 0, i, j) == expected, "wrong at %d, %d", i, j);
        }
    }
    ck_assert(sample_is_guarded(&whole));
    placement_fini(&placed);
    sample_fini(&whole);
    sample_fini(&before);
}

START_TEST(any_number_of_groups_works)
{
    begin(_i);
    static const int64_t counts[] = {33, 513, 1024, 8192};
    for (int i = 0; i < (place == PLACE_TENSOR ? 4 : 3); i++) {
        struct recipe recipe = recipe_plain(ELEMENT_BF16, 2 * counts[i], 8, 16);
        recipe.bias = VECTOR_BY_GROUP;
        run(cut(recipe, RAGGED_M, counts[i], NULL));
        recipe.b_list = true;
        run(cut(recipe, RAGGED_M, counts[i], NULL));
        run(cut(recipe_plain(ELEMENT_BF16, 3, 8, 2 * counts[i]), RAGGED_K, counts[i], NULL));
    }
}

START_TEST(bad_group_sizes_name_the_group)
{
    begin(_i);
    static const int64_t sizes[][3] = {{4, 4, -1}, {4, 4, 9}, {0, 1, INT64_C(1) << 62}};
    for (int i = 0; i < 6; i++) {
        struct recipe recipe = recipe_plain(ELEMENT_BF16, 16, 16, 16);
        recipe.int64_sizes = i > 1;
        prepare(cut(recipe, i % 2 ? RAGGED_M : RAGGED_K, 3, sizes[i / 2]));
        request_place(&request, connection);
        assert_fails(gemmd_matmul(connection, &request.problem, 1, NULL), GEMMD_INVALID, "group 2");
    }
    run(recipe_plain(ELEMENT_BF16, 16, 16, 16));
}

START_TEST(operands_may_be_freed_straight_after_submitting)
{
    begin(_i);
    prepare(recipe_plain(ELEMENT_BF16, 300, 300, 900));
    request_place(&request, connection);
    gemmd_call *call;
    assert_ok(gemmd_matmul(connection, &request.problem, 1, &call));
    placement_fini(&request.placements[OPERAND_A]);
    placement_fini(&request.placements[OPERAND_B]);
    assert_ok(gemmd_call_wait(call, -1));
    gemmd_call_free(call);
    request_check(&request);
}

START_TEST(int8_sums_wrap)
{
    begin(_i);
    const int64_t k = (1 << 17) + 1;
    const struct sample *operands = prepare(recipe_plain(ELEMENT_INT8, 1, 1, k));
    memset(operands[OPERAND_A].matrix.data, 0x80, k);
    memset(operands[OPERAND_B].matrix.data, 0x80, k);
    place_and_run();
    ck_assert_double_eq(result_at(0, 0, 0), INT32_MIN + 128 * 128);
}

START_TEST(a_row_stride_of_2_to_the_30_does_not_wrap)
{
    begin(_i * PLACE_COUNT);
    const struct sample *operands = prepare(recipe_plain(ELEMENT_INT8, 3, 16, 16));
    request_place(&request, connection);
    struct matrix a = operands[OPERAND_A].matrix, d = operands[OPERAND_D].matrix;
    a.row_stride = d.row_stride = request.problem.a.row_stride = 1 << 30;
    const size_t size_bytes = matrix_extent(&d).end + 16;
    a.data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert_ptr_ne(a.data, MAP_FAILED);
    matrix_copy(&a, &operands[OPERAND_A].matrix);
    request.problem.a.data = a.data;
    request.problem.a.offset = 0;
    request_run(&request);

    gemmd_problem far_apart = request.problem;
    far_apart.a = request.placements[OPERAND_A].view;
    far_apart.d = gemmd_matrix(GEMMD_INT32, 3, 16, d.data = a.data);
    far_apart.d.row_stride = d.row_stride;
    assert_ok(gemmd_matmul(connection, &far_apart, 1, NULL));
    request_reset(&request);
    matrix_copy(&operands[OPERAND_D].matrix, &d);
    request_check(&request);
    munmap(a.data, size_bytes);
}

START_TEST(nor_does_it_in_a_tensor)
{
    begin(0);
    const struct sample *operands = prepare(recipe_plain(ELEMENT_INT8, 3, 16, 16));
    request_place(&request, connection);
    gemmd_view *a = &request.problem.a;
    *a = gemmd_matrix(GEMMD_INT8, 3, 16, NULL);
    a->row_stride = 1 << 30;
    a->tensor = tensor_of_zeros(connection, GEMMD_INT8, (1 << 21) + 1, 1024);
    for (int64_t row = 0; row < 3; row++)
        assert_ok(gemmd_tensor_write(connection, a->tensor, row * a->row_stride,
                                     (char *)operands[OPERAND_A].matrix.data + row * 16, 16, NULL));
    request_run(&request);
}

static int64_t tensor_core_launches(void)
{
    json_t *stats = stats_read(connection), *kernels = stats_find(stats, "devices.0.kernels");
    int64_t launches = 0;
    for (size_t i = 0; i < json_array_size(kernels); i++)
        if (strstr(json_string_value(stats_find(json_array_get(kernels, i), "name")), "-bf16"))
            launches += json_integer_value(stats_find(json_array_get(kernels, i), "launches"));
    json_decref(stats);
    return launches;
}

START_TEST(sides_that_are_no_multiple_of_128_use_tensor_cores)
{
    begin(_i * (PLACE_COUNT + 1));
    const int64_t before = tensor_core_launches();
    run(recipe_plain(ELEMENT_BF16, 70, 2880, 2880));
    ck_assert(!test_device_is_gpu() || tensor_core_launches() > before);
}

/* Over tcp the tenant is another, and is given the memory that the first has just left. */
START_TEST(no_stale_bytes_pass_between_tenants)
{
    begin(_i);
    gemmd *other = connection_open(&shared_daemon, TRANSPORT_TCP);
    struct recipe large = recipe_plain(ELEMENT_F32, 600, 600, 20);
    recipe_set_places(&large, place);
    recipe_run(connection, &large);

    static float fresh[600 * 600];
    const gemmd_tensor tensor = tensor_of_zeros(other, GEMMD_F32, 600, 600);
    memset(fresh, 0xff, sizeof fresh);
    assert_ok(gemmd_tensor_read(other, tensor, 0, fresh, sizeof fresh, NULL));
    for (size_t i = 0; i < sizeof fresh / sizeof *fresh; i++)
        require(fresh[i] == 0, "a fresh tensor holds %g", fresh[i]);

    const struct recipe mostly_blank = cut(large, RAGGED_M, 1, (int64_t[]){3});
    recipe_run(other, &mostly_blank);
    run(recipe_plain(ELEMENT_F32, 3, 5, 7));
    large.seed++;
    recipe_run(other, &large);
    gemmd_close(other);
}

Suite *test_suite(void)
{
    const TTest *everywhere[] = {
        an_empty_ragged_k_group_gives_zeros,
        k_of_zero_needs_no_a_or_b,
        nan_stays_in_its_ragged_k_group,
        rows_past_the_last_group_are_zero,
        a_factor_of_zero_keeps_nan_out,
        nan_and_infinity_reach_only_their_own_row,
        odd_strides_and_bases_work,
        a_window_of_d_leaves_its_neighbours_alone,
        disjoint_windows_of_one_matrix_are_no_overlap,
        any_number_of_groups_works,
        bad_group_sizes_name_the_group,
        operands_may_be_freed_straight_after_submitting,
        int8_sums_wrap,
    };
    Suite *suite = suite_create("edge cases");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_checked_fixture(cases, NULL, teardown);
    for (size_t i = 0; i < sizeof everywhere / sizeof everywhere[0]; i++)
        tcase_add_loop_test(cases, everywhere[i], 0, TRANSPORT_COUNT * PLACE_COUNT);
    tcase_add_loop_test(cases, a_row_stride_of_2_to_the_30_does_not_wrap, 0, TRANSPORT_COUNT);
    tcase_add_test(cases, nor_does_it_in_a_tensor);
    tcase_add_loop_test(cases, sides_that_are_no_multiple_of_128_use_tensor_cores, 0,
                        TRANSPORT_COUNT);
    tcase_add_loop_test(cases, no_stale_bytes_pass_between_tenants, 0, PLACE_COUNT);
    return suite;
}
