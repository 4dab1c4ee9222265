/* The self-test's cases and reference, on the cpu device: they pass a device that is right, and
 * fail each kind of wrong result. */
#include <string.h>

#include "daemon/device/cuda/self_test.h"
#include "daemon/device/self_test/copies.h"
#include "daemon/device/self_test/trial.h"
#include "proto/problem/number.h"
#include "tests/support/main.h"

static struct rig rig;
static struct trial trial;
static struct error error;

static void ignore_wake(void *context)
{
    (void)context;
}

static void setup(void)
{
    struct device *device;
    const struct device_options options = {.cpu_threads = 2, .wake = ignore_wake};
    ck_assert_int_eq(cpu_device_create(&options, &device, &error), STATUS_OK);
    ck_assert_int_eq(rig_init(&rig, device, &error), STATUS_OK);
}

static void teardown(void)
{
    rig_fini(&rig);
    rig.device->ops->destroy(rig.device);
}

static void run(const struct scenario *scenario)
{
    trial_init(&trial, &rig, scenario);
    ck_assert_msg(trial_run(&trial, &rig, &error) == STATUS_OK, "%s", error.message);
}

static bool expect_pass(const struct scenario *scenario, void *count)
{
    char title[128];
    scenario_describe(scenario, title, sizeof title);
    run(scenario);
    ck_assert_msg(trial_judge(&trial, &rig, &error) == STATUS_OK, "%s: %s", title, error.message);
    ++*(int *)count;
    return true;
}

START_TEST(the_cpu_device_passes_every_product)
{
    int count = 0;
    scenarios_visit(false, expect_pass, &count);
    ck_assert_int_gt(count, 1000);
}
END_TEST

START_TEST(the_cpu_device_passes_every_copy)
{
    for (unsigned seed = 0; seed < 3 * COPY_LIST_LENGTHS; seed++)
        ck_assert_msg(copies_check(&rig, _i, seed, &error) == STATUS_OK, "%s", error.message);
}
END_TEST

/* Runs a small product, and returns its D for the test to spoil. */
static struct matrix run_small(unsigned traits, int problems)
{
    run(&(struct scenario){.m = 70,
                           .n = 80,
                           .k = 90,
                           .traits = traits,
                           .problems = problems,
                           .typing = {ELEMENT_BF16, ELEMENT_BF16, .d = ELEMENT_F32}});
    return rig_view(&rig, rig.after, &trial.problems[problems - 1].d);
}

static void expect_failure(const char *words)
{
    ck_assert_int_eq(trial_judge(&trial, &rig, &error), STATUS_DEVICE_LOST);
    ck_assert_msg(strstr(error.message, words), "%s", error.message);
}

START_TEST(a_small_error_fails)
{
    const struct matrix d = run_small(_i ? NOISY : 0, 1);
    *(float *)element_of(&d, 0, 69, 79) += 0.001F;
    expect_failure("D[0][69][79]");
}
END_TEST

START_TEST(an_element_left_unwritten_fails)
{
    const struct matrix d = run_small(NOISY, 1);
    memset(element_of(&d, 0, 3, 5), POISON, sizeof(float));
    expect_failure("1 wrong, 1 of them NaN");
}
END_TEST

START_TEST(a_write_past_a_row_fails)
{
    const struct matrix d = run_small(0, 1);
    number_store(d.type, element_of(&d, 0, 0, d.cols), 0);
    expect_failure("outside D, 320 bytes");
}
END_TEST

START_TEST(twins_one_bit_apart_fail)
{
    const struct matrix twin = run_small(NOISY | TWINS, 2);
    const struct matrix first = rig_view(&rig, rig.after, &trial.problems[0].d);
    matrix_copy(&twin, &first);
    *(uint32_t *)element_of(&twin, 0, 0, 7) ^= 1;
    trial.problems[1].summation = trial.problems[0].summation;
    rig.device->stacks = true;
    expect_failure("twin 1");
}
END_TEST

START_TEST(a_fault_without_a_cause_fails)
{
    run_small(0, 1);
    rig.fault->found = true;
    expect_failure("the fault in the sizes");
}
END_TEST

START_TEST(a_missing_gpu_is_not_found)
{
    ck_assert_int_eq(cuda_self_test(4096, stdout, &error), STATUS_NOT_FOUND);
    ck_assert_msg(strstr(error.message, "CUDA") || strstr(error.message, "driver") ||
                      strstr(error.message, "cuda:4096"),
                  "%s", error.message);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("cases");
    tcase_set_timeout(cases, 600);
    tcase_add_checked_fixture(cases, setup, teardown);
    tcase_add_test(cases, the_cpu_device_passes_every_product);
    tcase_add_loop_test(cases, the_cpu_device_passes_every_copy, 0, ROUTE_COUNT);
    tcase_add_loop_test(cases, a_small_error_fails, 0, 2);
    tcase_add_test(cases, an_element_left_unwritten_fails);
    tcase_add_test(cases, a_write_past_a_row_fails);
    tcase_add_test(cases, twins_one_bit_apart_fail);
    tcase_add_test(cases, a_fault_without_a_cause_fails);
    tcase_add_test(cases, a_missing_gpu_is_not_found);
    Suite *suite = suite_create("self_test");
    suite_add_tcase(suite, cases);
    return suite;
}
