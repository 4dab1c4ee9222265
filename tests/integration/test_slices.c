/* Products that are long enough to be sliced, along m, n and k, with a full epilogue. */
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
};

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
    recipe.seed = random_test_seed();
    recipe_shuffle_places(&recipe, &(struct random){recipe.seed + _i});

    gemmd *connection = connection_open(&shared_daemon, _i % TRANSPORT_COUNT);
    recipe_run(connection, &recipe);
    gemmd_close(connection);
}

Suite *test_suite(void)
{
    /* The cpu device's slices grow with its threads. */
    static const struct daemon_options options = {.config = "[daemon]\ncpu_threads = 2"};
    Suite *suite = suite_create("slices");
    tcase_add_loop_test(shared_daemon_cases(suite, &options), sliced_products_match_the_reference,
                        0, sizeof cases_by_type / sizeof *cases_by_type);
    return suite;
}
