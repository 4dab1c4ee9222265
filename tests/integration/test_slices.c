/* Products that are long enough to be sliced, with a full epilogue. */
#include "tests/support/placement.h"

struct size {
    int64_t m, n, k;
};

static const struct {
    enum element input, output;
    enum ragged ragged;
    struct size gpu, cpu;
} cases_by_type[] = {
    {ELEMENT_BF16, ELEMENT_BF16, RAGGED_NONE, {4000, 4100, 8192}, {900, 1100, 1500}},
    {ELEMENT_F16, ELEMENT_F32, RAGGED_NONE, {2000, 2040, 45000}, {300, 270, 9000}},
    {ELEMENT_INT8, ELEMENT_BF16, RAGGED_NONE, {2000, 2040, 85000}, {300, 270, 9000}},
    {ELEMENT_F32, ELEMENT_F32, RAGGED_NONE, {2500, 2300, 5000}, {600, 1100, 5000}},
    {ELEMENT_F64, ELEMENT_F64, RAGGED_NONE, {2000, 2040, 3000}, {300, 270, 9000}},
    {ELEMENT_F32, ELEMENT_F32, RAGGED_M, {3000, 2000, 2000}, {900, 1100, 1500}},
    {ELEMENT_F32, ELEMENT_F32, RAGGED_K, {1100, 1300, 9000}, {600, 700, 5000}},
    {ELEMENT_F32, ELEMENT_F32, RAGGED_M, {40000, 300, 3000}, {4000, 300, 700}},
    {ELEMENT_BF16, ELEMENT_BF16, RAGGED_M, {500000, 256, 2048}, {700, 300, 2048}},
    {ELEMENT_BF16, ELEMENT_F32, RAGGED_K, {2000, 1500, 80000}, {300, 270, 9000}},
};

static void run_sliced(struct recipe *recipe, int number)
{
    recipe->seed = random_test_seed();
    recipe_shuffle_places(recipe, &(struct random){recipe->seed + number});
    gemmd *connection = connection_open(&shared_daemon, number % TRANSPORT_COUNT);
    const int64_t launches = stats_number(connection, "launches");
    recipe_run(connection, recipe);
    ck_assert_msg(stats_number(connection, "launches") > launches + 1, "it was not sliced: %s",
                  recipe_describe(recipe));
    gemmd_close(connection);
}

START_TEST(sliced_products_match_the_reference)
{
    const struct size size = test_device_is_gpu() ? cases_by_type[_i].gpu : cases_by_type[_i].cpu;
    struct recipe recipe = recipe_plain(cases_by_type[_i].input, size.m, size.n, size.k);
    recipe.d_type = cases_by_type[_i].output;
    recipe.ragged = cases_by_type[_i].ragged;
    recipe.groups = recipe.ragged ? 3 : 0;
    recipe.alpha = 0.5, recipe.beta = -2, recipe.c_is_d = _i % 2;
    recipe.bias = recipe.scale_b = recipe.ragged ? VECTOR_BY_GROUP : VECTOR_FULL;
    recipe.scale_a = VECTOR_FULL;
    recipe.activation = ACTIVATION_RELU;
    recipe.layouts[OPERAND_B] = LAYOUT_COLUMNS;
    run_sliced(&recipe, _i);
}

/* So deep that one tile would take too long. In ragged K, the long groups start at odd places. */
START_TEST(deep_ragged_products_match_the_reference)
{
    const int64_t deep = test_device_is_gpu() ? 450001 : 90001;
    const int64_t depths[] = {0, 3, 70, deep, 0, 0, 1, 129, deep / 2, 5000, 0};
    static const int64_t heights[] = {7, 0, 1, 30};
    struct recipe recipe = recipe_of_kind(_i / 2);
    struct random random = {random_test_seed() + _i};
    recipe.m = 41, recipe.n = 33, recipe.k = _i % 2 ? deep * 3 / 2 + 5300 : deep;
    recipe.ragged = _i % 2 ? RAGGED_K : RAGGED_M;
    recipe.sizes = _i % 2 ? depths : heights;
    recipe.groups = _i % 2 ? sizeof depths / sizeof *depths : sizeof heights / sizeof *heights;
    recipe_shuffle_epilogue(&recipe, &random);
    recipe.alpha = recipe.alpha ? recipe.alpha : 1;
    run_sliced(&recipe, _i);
}

Suite *test_suite(void)
{
    /* The cpu device's slices grow with its threads. */
    static const struct daemon_options options = {.config = "[daemon]\ncpu_threads = 2"};
    Suite *suite = suite_create("slices");
    TCase *cases = shared_daemon_cases(suite, &options);
    tcase_add_loop_test(cases, sliced_products_match_the_reference, 0,
                        sizeof cases_by_type / sizeof *cases_by_type);
    tcase_add_loop_test(cases, deep_ragged_products_match_the_reference, 0,
                        test_device_is_gpu() ? 2 * RECIPE_KIND_COUNT : 4);
    return suite;
}
