/* Seeded random products of every kind, in lists, checked against the reference. GEMMD_TEST_SEED
 * picks other ones. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/cluster_shapes.h"
#include "tests/support/placement.h"

enum {
    LONGEST_LIST = 24
};

static void run_list(gemmd *connection, struct request *requests, size_t count)
{
    gemmd_problem problems[LONGEST_LIST];
    gemmd_call *call;
    for (size_t i = 0; i < count; i++)
        problems[i] = requests[i].problem;
    assert_ok(gemmd_matmul(connection, problems, count, &call));
    gemmd_call_wait(call, -1);
    for (size_t i = 0; i < count; i++) {
        require(gemmd_call_status(call, i) == GEMMD_OK, "%s: %s", gemmd_error(),
                recipe_describe(&requests[i].product.recipe));
        request_check(&requests[i]);
    }
    gemmd_call_free(call);
    for (size_t i = 0; i < count; i++)
        request_fini(&requests[i]);
}

START_TEST(lists_of_unrelated_products)
{
    static struct request requests[LONGEST_LIST];
    gemmd *connection = connection_open(&shared_daemon, _i % TRANSPORT_COUNT);
    struct random random = {random_test_seed() * 100 + _i};
    for (size_t count = 1; count <= LONGEST_LIST; count += 3) {
        for (size_t i = 0; i < count; i++) {
            const int kind = (int)random_between(&random, 0, RECIPE_KIND_COUNT - 1);
            const struct recipe recipe = recipe_random(&random, kind, i % 8 ? 150 : 700);
            request_init(&requests[i], connection, &recipe);
        }
        run_list(connection, requests, count);
    }
    gemmd_close(connection);
}

/* Each has its own A, D and epilogue, and a GPU may stack them. */
START_TEST(short_products_on_one_weight)
{
    static struct request requests[LONGEST_LIST];
    gemmd *connection = connection_open(&shared_daemon, _i % TRANSPORT_COUNT);
    struct random random = {random_test_seed() * 200 + _i};
    struct recipe recipe = recipe_of_kind(_i);
    recipe.n = random_between(&random, 1, 300), recipe.k = random_between(&random, 1, 300);
    recipe.places[OPERAND_B] = PLACE_SET;
    for (size_t i = 0; i < LONGEST_LIST; i++) {
        recipe.m = random_between(&random, 1, 40);
        recipe.seed = random_next(&random);
        request_init(&requests[i], connection, &recipe);
        request_share_b(&requests[i], &requests[0].product, requests[0].problem.b);
        recipe_shuffle_places(&recipe, &random);
        recipe_shuffle_layouts(&recipe, &random);
        if (i >= LONGEST_LIST / 2 && i % 3 == 0)
            recipe_shuffle_epilogue(&recipe, &random);
    }
    run_list(connection, requests, LONGEST_LIST);
    gemmd_close(connection);
}

START_TEST(listed_weights_in_different_places_and_layouts)
{
    enum {
        GROUPS = 9
    };
    gemmd *connection = connection_open(&shared_daemon, _i % TRANSPORT_COUNT);
    struct recipe recipe = recipe_of_kind(_i);
    recipe.m = 100, recipe.n = 48, recipe.k = 80;
    recipe.ragged = RAGGED_M, recipe.groups = GROUPS, recipe.b_list = true;
    for (int mixed = 0; mixed < 2; mixed++) {
        struct request request;
        struct sample weights[GROUPS];
        struct placement placed[GROUPS];
        request_init(&request, connection, &recipe);
        for (int i = 0; i < GROUPS; i++) {
            const struct matrix one = matrix_group(&request.product.operands[OPERAND_B].matrix, i);
            sample_init(&weights[i], &one, mixed ? i % LAYOUT_OUTPUT_COUNT : LAYOUT_COLUMNS);
            matrix_copy(&weights[i].matrix, &one);
            placement_init(&placed[i], connection, &weights[i],
                           mixed ? i % PLACE_COUNT : PLACE_SET);
            request.b_list[i] = placed[i].view;
        }
        request_run(&request);
        for (int i = 0; i < GROUPS; i++) {
            placement_fini(&placed[i]);
            sample_fini(&weights[i]);
        }
        request_fini(&request);
    }
    gemmd_close(connection);
}

/* Shapes for which a GPU's planner picks each tile, and splits k. They run one at a time, as a tile
 * is chosen for a whole launch. The cpu device needs only several blocks. */
START_TEST(shapes_for_every_tile)
{
    static const struct {
        int64_t m, n, k_bytes;
        enum ragged ragged;
    } shapes[] = {
        {2040, 2047, 8192, RAGGED_NONE}, {1000, 1500, 600, RAGGED_NONE},
        {16, 4000, 2000, RAGGED_NONE},   {40, 200, 40000, RAGGED_NONE},
        {3000, 700, 1000, RAGGED_M},     {1000, 1000, 800, RAGGED_K},
        {30, 60, 800, RAGGED_K},         {7, 50, 200, RAGGED_NONE},
    };
    gemmd *connection = connection_open(&shared_daemon, _i % TRANSPORT_COUNT);
    struct random random = {random_test_seed() * 300 + _i};
    const int64_t shrink = test_device_is_gpu() ? 1 : 3;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        struct recipe recipe = recipe_of_kind(_i);
        recipe.m = shapes[i].m / shrink, recipe.n = shapes[i].n / shrink;
        recipe.k = shapes[i].k_bytes / (int64_t)element_size(recipe.a_type);
        recipe.ragged = shapes[i].ragged;
        recipe.groups = recipe.ragged ? 3 : 0;
        if (random_one_in(&random, 2))
            recipe_shuffle_epilogue(&recipe, &random);
        recipe.alpha += recipe.alpha == 0;
        recipe_shuffle_layouts(&recipe, &random);
        recipe_shuffle_places(&recipe, &random);
        recipe.seed = random_next(&random);
        recipe_run(connection, &recipe);
    }
    gemmd_close(connection);
}

/* The operands stay in the caller's memory, so that the daemon copies them. */
START_TEST(shapes_for_every_cluster)
{
    gemmd *connection = connection_open(&shared_daemon, _i % TRANSPORT_COUNT);
    struct random random = {random_test_seed() * 400 + _i};
    const int64_t shrink = test_device_is_gpu() ? 1 : 5;
    for (size_t i = 0; i < sizeof cluster_shapes / sizeof *cluster_shapes; i++) {
        struct recipe recipe = recipe_of_kind(_i);
        recipe.m = cluster_shapes[i].m / shrink, recipe.n = cluster_shapes[i].n / shrink;
        recipe.k = cluster_shapes[i].k_bytes / (int64_t)element_size(recipe.a_type);
        recipe_shuffle_layouts(&recipe, &random);
        recipe.seed = random_next(&random);
        recipe_run(connection, &recipe);
    }
    gemmd_close(connection);
}

/* No recipe has a quantised B, block scales or a gate. The self-test forces those variants. */
START_TEST(the_tests_above_reached_every_plain_variant)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    json_t *stats = stats_read(connection), *kernels = stats_find(stats, "devices.0.kernels");
    ck_assert_uint_gt(json_array_size(kernels), 0);
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        json_t *kernel = json_array_get(kernels, i);
        const char *name = json_string_value(stats_find(kernel, "name"));
        const bool is_plain =
            !strstr(name, "coded") && !strstr(name, "scaled") && !strstr(name, "gated");
        ck_assert_msg(!is_plain || json_integer_value(stats_find(kernel, "launches")) > 0,
                      "%s never ran", name);
    }
    ck_assert_int_eq(stats_number(connection, "stacked_problems") > 0, test_device_is_gpu());
    json_decref(stats);
    gemmd_close(connection);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("products");
    TCase *cases = shared_daemon_cases(suite, NULL);
    const bool sample = getenv("GEMMD_TEST_SAMPLE"); /* For slow tools. */
    tcase_add_loop_test(cases, lists_of_unrelated_products, 0, (sample ? 1 : 3) * TRANSPORT_COUNT);
    tcase_add_loop_test(cases, short_products_on_one_weight, 0, RECIPE_KIND_COUNT);
    if (sample)
        return suite;
    tcase_add_loop_test(cases, listed_weights_in_different_places_and_layouts, 0,
                        RECIPE_KIND_COUNT);
    tcase_add_loop_test(cases, shapes_for_every_tile, 0, RECIPE_KIND_COUNT);
    tcase_add_loop_test(cases, shapes_for_every_cluster, 0, RECIPE_KIND_COUNT);
    tcase_add_test(cases, the_tests_above_reached_every_plain_variant);
    return suite;
}
