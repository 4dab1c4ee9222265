/* The bits of a spread of results stay as they are, unless a change means to alter them.
 *
 * They depend on the device's model, so pinned_bits.h has a row for each model that has been seen.
 * On any other, and after a change that is meant, GEMMD_TEST_PRINT_BITS=1 prints a new row.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/integration/pinned_bits.h"
#include "tests/support/placement.h"

struct size {
    int64_t m, n, k;
};

/* Each runs with every kind of input. */
static const struct {
    enum ragged ragged;
    struct size gpu, cpu;
} shapes[PINNED_SHAPES] = {
    {RAGGED_NONE, {1, 136, 300}, {1, 136, 300}},
    {RAGGED_NONE, {150, 77, 513}, {150, 77, 513}},
    {RAGGED_NONE, {3, 40, 20000}, {3, 40, 20000}},        /* A GPU splits k. */
    {RAGGED_NONE, {2100, 2200, 50000}, {300, 270, 5000}}, /* Cut along m, n and k. */
    {RAGGED_M, {300, 200, 700}, {300, 200, 700}},
    {RAGGED_M, {300000, 260, 2000}, {3000, 260, 1100}}, /* Cut along its groups. */
    {RAGGED_K, {130, 140, 1500}, {130, 140, 1500}},
    {RAGGED_K, {3000, 3100, 4000}, {520, 530, 4000}},
};

static struct recipe recipe_at(int shape, int kind, int64_t sizes[5])
{
    const struct size size = test_device_is_gpu() ? shapes[shape].gpu : shapes[shape].cpu;
    const int64_t length = shapes[shape].ragged == RAGGED_M ? size.m : size.k;
    struct recipe recipe = recipe_of_kind(kind);
    recipe.m = size.m, recipe.n = size.n, recipe.k = size.k;
    recipe.whole_numbers = false;
    recipe.seed = (uint64_t)shape * RECIPE_KIND_COUNT + (uint64_t)kind;
    recipe.layouts[OPERAND_B] = LAYOUT_COLUMNS;
    if ((recipe.ragged = shapes[shape].ragged)) {
        memcpy(sizes, (int64_t[]){length / 7, 0, 1, length / 2 + 3, length / 5}, 5 * sizeof *sizes);
        recipe.groups = 5;
        recipe.sizes = sizes;
    }
    if ((shape + kind) % 2 && recipe.d_type != ELEMENT_INT32) {
        recipe.alpha = 0.3, recipe.beta = -1.7;
        recipe.bias = recipe.scale_a = recipe.scale_b = VECTOR_FULL;
        recipe.activation = kind % (ACTIVATION_SILU + 1);
    }
    return recipe;
}

/* FNV-1a. */
static uint64_t hash_shape(gemmd *connection, int shape)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    const bool is_large = shapes[shape].gpu.m > 1000;
    for (int kind = 0; kind < RECIPE_KIND_COUNT; kind += is_large ? 4 : 1) {
        int64_t sizes[5];
        const struct recipe recipe = recipe_at(shape, kind + is_large, sizes);
        struct request request;
        request_init(&request, connection, &recipe);
        assert_ok(gemmd_matmul(connection, &request.problem, 1, NULL));
        const struct matrix *d = &request.product.operands[OPERAND_D].matrix;
        for (uint64_t i = 0, count = matrix_bytes(d); i < count; i++)
            hash = (hash ^ ((const unsigned char *)d->data)[i]) * UINT64_C(0x100000001b3);
        request_fini(&request);
    }
    return hash;
}

static char model[128];
static const struct pinned_bits *pinned;

START_TEST(results_have_their_pinned_bits)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    ck_assert_uint_eq(hash_shape(connection, _i), pinned->hashes[_i]);
    gemmd_close(connection);
}

START_TEST(find_the_model)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    gemmd_info info = GEMMD_INFO_INIT;
    assert_ok(gemmd_ping(connection, &info));
    snprintf(model, sizeof model, "%s%s", info.model,
             getenv("GEMMD_TEST_PORTABLE") ? ", portable" : "");
    if (getenv("GEMMD_TEST_PRINT_BITS")) {
        printf("{\"%s\", {", model);
        for (int shape = 0; shape < PINNED_SHAPES; shape++)
            printf("0x%016" PRIx64 "%s", hash_shape(connection, shape),
                   shape < PINNED_SHAPES - 1 ? ", " : "}},\n");
    }
    gemmd_close(connection);
}

/* Starting a daemon takes Check, so this runs as a case, in this process. */
static void ask_daemon(void)
{
    Suite *suite = suite_create("model");
    tcase_add_test(shared_daemon_cases(suite, NULL), find_the_model);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_SILENT);
    if (srunner_ntests_failed(runner)) {
        srunner_print(runner, CK_NORMAL);
        exit(EXIT_FAILURE);
    }
    srunner_free(runner);
}

Suite *test_suite(void)
{
    ask_daemon();
    for (size_t i = 0; i < sizeof pinned_bits / sizeof *pinned_bits; i++)
        if (strcmp(pinned_bits[i].model, model) == 0)
            pinned = &pinned_bits[i];
    if (!pinned)
        test_skip_program("no bits are pinned for this model of device");
    Suite *suite = suite_create("bits");
    tcase_add_loop_test(shared_daemon_cases(suite, NULL), results_have_their_pinned_bits, 0,
                        PINNED_SHAPES);
    return suite;
}
