#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/device/device.h"
#include "tests/support/main.h"
#include "tests/support/product.h"

static sem_t woken;
static struct device *device;
static uint64_t submitted[LANE_COUNT];

static void wake(void *context)
{
    sem_post(context);
}

static void open_device(struct device_options options)
{
    struct error error;
    if (device)
        device->ops->destroy(device);
    memset(submitted, 0, sizeof submitted);
    sem_init(&woken, 0, 0);
    options.wake = wake;
    options.wake_context = &woken;
    ck_assert_int_eq(cpu_device_create(&options, &device, &error), STATUS_OK);
}

static void setup(void)
{
    open_device((struct device_options){.cpu_threads = 3});
}

static void teardown(void)
{
    device->ops->destroy(device);
    device = NULL;
}

static void submit(enum lane lane, const struct stage *stages, size_t count)
{
    static struct launch launches[LANE_COUNT][LANE_DEPTH];
    struct launch *launch = &launches[lane][submitted[lane] % LANE_DEPTH];
    *launch = (struct launch){stages, count, LAUNCH_FOLLOWS};
    struct error error;
    require(device->ops->submit(device, lane, launch, &error) == STATUS_OK, "%s", error.message);
    submitted[lane]++;
}

static enum status await(enum lane lane)
{
    for (;; sem_wait(&woken)) {
        struct error error;
        uint64_t ended;
        const enum status status = device->ops->poll(device, lane, &ended, &error);
        if (status != STATUS_OK || ended == submitted[lane])
            return status;
    }
}

/* Runs a problem as the core does, with A and B repacked in the same stage where they must be. */
static enum status run_problem(struct problem problem)
{
    struct copy repacks[2];
    struct stage stage = {.copies_in = repacks, .problems = &problem, .problem_count = 1};
    for (enum operand operand = OPERAND_A; operand <= OPERAND_B && problem.a.data; operand++) {
        struct matrix *matrix = &problem.operands[operand];
        const struct layout_rule rule = device->ops->layout(device, &problem, operand);
        if (layout_adopt(&rule, matrix))
            continue;
        struct matrix repacked = layout_repack(&rule, matrix);
        repacked.data = device->ops->memory_create(device, MEMORY_DEVICE, layout_bytes(&repacked));
        repacks[stage.copy_in_count++] = (struct copy){.to = repacked, .from = *matrix};
        *matrix = repacked;
    }
    submit(LANE_COMPUTE, &stage, 1);
    const enum status status = await(LANE_COMPUTE);
    for (size_t i = 0; i < stage.copy_in_count; i++)
        device_free_memory(device, MEMORY_DEVICE, repacks[i].to.data, layout_bytes(&repacks[i].to));
    return status;
}

static void check(const struct product *product)
{
    struct error error;
    require(product_is_right(product, &error), "%s", error.message);
}

static struct ragged_fault run(const struct product *product)
{
    struct ragged_fault fault = {0};
    struct problem problem = product_problem(product);
    problem.fault = &fault;
    if (!matrix_is_empty(&problem.d))
        require(run_problem(problem) == STATUS_OK, "the device was lost");
    return fault;
}

START_TEST(random_products_match_the_reference)
{
    struct random random = {random_test_seed() + _i};
    for (int i = 0; i < 60; i++) {
        const struct recipe recipe = recipe_random(&random, _i, i % 10 ? 70 : 600);
        struct product product;
        product_init(&product, &recipe);
        require(!run(&product).found, "good sizes were refused");
        check(&product);
        product_fini(&product);
    }
}

START_TEST(the_reference_notices_one_wrong_element_or_guard_byte)
{
    struct recipe recipe = recipe_of_kind(_i);
    recipe.m = recipe.n = recipe.k = 300;
    recipe.whole_numbers = false;
    struct product product;
    struct error error;
    product_init(&product, &recipe);
    ck_assert(!product_is_right(&product, &error));
    run(&product);
    check(&product);

    struct sample *d = &product.operands[OPERAND_D];
    d->buffer[d->size_bytes - 1] = 0;
    ck_assert(!product_is_right(&product, &error));
    d->buffer[d->size_bytes - 1] = 0xff;
    sample_set(&d->matrix, 0, 299, 298, sample_get(&d->matrix, 0, 299, 298) + 2);
    ck_assert(!product_is_right(&product, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "D[0][299][298]"));
    product_fini(&product);
}

START_TEST(bits_ignore_layouts_and_threads)
{
    struct random random = {_i};
    struct recipe recipe = recipe_of_kind(_i);
    recipe.m = 270, recipe.n = 261, recipe.k = 277;
    recipe.whole_numbers = false;
    struct product first, again;
    product_init(&first, &recipe);
    run(&first);
    for (int threads = 1; threads <= 4; threads++) {
        open_device((struct device_options){.cpu_threads = threads});
        recipe_shuffle_layouts(&recipe, &random);
        product_init(&again, &recipe);
        run(&again);
        ck_assert(sample_same_bits(&first.operands[OPERAND_D], &again.operands[OPERAND_D]));
        product_fini(&again);
    }
    product_fini(&first);
}

START_TEST(bits_ignore_a_cut_in_k)
{
    struct recipe recipe = recipe_of_kind(_i);
    recipe.m = 9, recipe.n = 20, recipe.k = 10000;
    recipe.d_type = element_sum_type(recipe.a_type);
    recipe.whole_numbers = false;
    struct product whole, cut;
    product_init(&whole, &recipe);
    product_init(&cut, &recipe);
    run(&whole);
    check(&whole);

    const struct problem problem = product_problem(&cut);
    const int64_t depth = device->ops->slice(device, &problem).depth;
    ck_assert_int_lt(depth, recipe.k);
    for (int64_t start = 0; start < recipe.k; start += depth) {
        struct problem piece = problem;
        const int64_t length = start + depth < recipe.k ? depth : recipe.k - start;
        piece.a = matrix_window(&problem.a, 0, start, recipe.m, length);
        piece.b = matrix_window(&problem.b, start, 0, length, recipe.n);
        if (start > 0)
            piece.carry = problem.d;
        ck_assert_int_eq(run_problem(piece), STATUS_OK);
    }
    ck_assert(sample_same_bits(&whole.operands[OPERAND_D], &cut.operands[OPERAND_D]));
    product_fini(&whole);
    product_fini(&cut);
}

START_TEST(slices_fall_on_blocks_and_cut_ragged_problems_by_groups)
{
    static const int64_t lengths[] = {1, 100, 256, 1000, 70000, INT32_MAX};
    struct random random = {0};
    for (int i = 0; i < 2000; i++) {
        const int64_t m = random_pick(&random, lengths), n = random_pick(&random, lengths);
        const int64_t k = random_pick(&random, lengths);
        const struct problem problem = {.a = {.data = &random, .type = ELEMENT_F32, .cols = k},
                                        .d = {.rows = m, .cols = n},
                                        .sizes = {.cols = 8},
                                        .ragged = i % RAGGED_COUNT};
        const struct slice_shape slice = device->ops->slice(device, &problem);
        const int64_t parts[] = {slice.rows, slice.cols, slice.depth}, wholes[] = {m, n, k};
        for (int axis = 0; axis < 3; axis++)
            require(parts[axis] == wholes[axis] ||
                        (parts[axis] > 0 && parts[axis] < wholes[axis] && parts[axis] % 256 == 0),
                    "%ld is cut at %ld", wholes[axis], parts[axis]);
        const bool is_cut = slice.rows < m || slice.cols < n || slice.depth < k;
        require(problem.ragged ? slice.by_groups || !is_cut : !slice.by_groups, "case %d", i);
    }
}

START_TEST(int8_sums_wrap)
{
    const struct recipe recipe = recipe_plain(ELEMENT_INT8, 1, 1, (1 << 17) + 1);
    struct product product;
    product_init(&product, &recipe);
    memset(product.operands[OPERAND_A].matrix.data, 0x80, recipe.k);
    memset(product.operands[OPERAND_B].matrix.data, 0x80, recipe.k);
    run(&product);
    ck_assert_double_eq(sample_get(&product.operands[OPERAND_D].matrix, 0, 0, 0),
                        INT32_MIN + 128 * 128);
    product_fini(&product);
}

START_TEST(listed_weights_lie_at_their_offsets)
{
    struct recipe recipe = recipe_plain(ELEMENT_F32, 9, 8, 4);
    recipe.ragged = RAGGED_M, recipe.groups = 3, recipe.sizes = (int64_t[]){2, 3, 4};
    struct product product;
    product_init(&product, &recipe);
    struct problem problem = product_problem(&product);
    problem.b.data = matrix_group(&problem.b, 1).data;
    problem.b.group_stride = 0;
    problem.b_offsets = (int64_t[]){-32, 0, 32};
    ck_assert_int_eq(run_problem(problem), STATUS_OK);
    check(&product);
    product_fini(&product);
}

START_TEST(a_bad_size_is_reported_with_its_group)
{
    static const int64_t sizes[][3] = {{2, -1, 1}, {2, 7, -1}, {2, INT64_C(1) << 62, 0}};
    struct recipe recipe = recipe_plain(ELEMENT_F32, 8, 8, 8);
    recipe.ragged = _i % 2 ? RAGGED_M : RAGGED_K;
    recipe.groups = 3, recipe.sizes = sizes[_i / 2], recipe.int64_sizes = true;
    struct product product;
    product_init(&product, &recipe);
    const struct ragged_fault fault = run(&product);
    ck_assert(fault.found && fault.group == 1 && fault.size == recipe.sizes[1]);
    ck_assert(sample_is_guarded(&product.operands[OPERAND_D]));
    product_fini(&product);
}

START_TEST(a_lane_runs_launches_stages_and_phases_in_order)
{
    const struct matrix shape = {.type = ELEMENT_F16, .groups = 2, .rows = 1100, .cols = 500};
    struct sample samples[2 * LANE_DEPTH + 1];
    struct copy copies[2 * LANE_DEPTH];
    struct stage stages[LANE_DEPTH];
    for (int i = 0; i <= 2 * LANE_DEPTH; i++)
        sample_init(&samples[i], &shape, i);
    sample_fill_periodic(&samples[0], &(struct random){0}, false, false);
    for (int i = 0; i < 2 * LANE_DEPTH; i++)
        copies[i] = (struct copy){.to = samples[i + 1].matrix, .from = samples[i].matrix};
    for (size_t i = 0; i < LANE_DEPTH; i++)
        stages[i] = (struct stage){&copies[2 * i], &copies[2 * i + 1], .copy_in_count = 1,
                                   .copy_out_count = 1};
    submit(LANE_COMPUTE, stages, LANE_DEPTH - 1);
    submit(LANE_COMPUTE, &stages[LANE_DEPTH - 1], 1);
    ck_assert_int_eq(await(LANE_COMPUTE), STATUS_OK);
    for (int i = 2 * LANE_DEPTH; i >= 0; i--) {
        ck_assert(sample_same_bits(&samples[0], &samples[i]) && sample_is_guarded(&samples[i]));
        sample_fini(&samples[i]);
    }
}

START_TEST(an_injected_fault_strikes_after_its_count)
{
    open_device((struct device_options){.fault = _i, .fault_after = 2});
    const struct recipe recipe = recipe_plain(ELEMENT_F32, 4, 4, 4);
    struct product product;
    product_init(&product, &recipe);
    run(&product);
    run(&product);
    product_reset(&product);

    struct problem problem = product_problem(&product);
    submit(LANE_COMPUTE, &(struct stage){.problems = &problem, .problem_count = 1}, 1);
    struct copy zero = {.to = problem.a};
    submit(LANE_UPLOAD, &(struct stage){.copies_in = &zero, .copy_in_count = 1}, 1);
    const enum status expected = _i == DEVICE_FAULT_ERROR ? STATUS_DEVICE_LOST : STATUS_OK;
    ck_assert_int_eq(await(LANE_UPLOAD), expected);

    struct error error;
    uint64_t ended;
    ck_assert_int_eq(device->ops->poll(device, LANE_COMPUTE, &ended, &error), expected);
    ck_assert_uint_eq(ended, 2);
    ck_assert_double_nan(sample_get(&problem.d, 0, 0, 0));
    product_fini(&product);
}

Suite *test_suite(void)
{
    TCase *cases = tcase_create("cpu");
    tcase_set_timeout(cases, 300);
    tcase_add_checked_fixture(cases, setup, teardown);
    tcase_add_loop_test(cases, random_products_match_the_reference, 0, RECIPE_KIND_COUNT);
    tcase_add_loop_test(cases, the_reference_notices_one_wrong_element_or_guard_byte, 0,
                        RECIPE_KIND_COUNT);
    tcase_add_loop_test(cases, bits_ignore_layouts_and_threads, 0, RECIPE_KIND_COUNT);
    tcase_add_loop_test(cases, bits_ignore_a_cut_in_k, 0, RECIPE_KIND_COUNT);
    tcase_add_test(cases, slices_fall_on_blocks_and_cut_ragged_problems_by_groups);
    tcase_add_test(cases, int8_sums_wrap);
    tcase_add_test(cases, listed_weights_lie_at_their_offsets);
    tcase_add_loop_test(cases, a_bad_size_is_reported_with_its_group, 0, 6);
    tcase_add_test(cases, a_lane_runs_launches_stages_and_phases_in_order);
    tcase_add_loop_test(cases, an_injected_fault_strikes_after_its_count, DEVICE_FAULT_ERROR,
                        DEVICE_FAULT_HANG + 1);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, cases);
    return suite;
}
