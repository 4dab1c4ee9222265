/* Devices that break, fill up, or come in twos. These run on a GPU too. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/placement.h"

static struct test_daemon gemmd_daemon;

static void run_small_product(gemmd *connection)
{
    const struct recipe recipe = recipe_plain(ELEMENT_BF16, 16, 64, 64);
    recipe_run(connection, &recipe);
}

static void put_weight(gemmd *connection)
{
    static const int64_t shape[] = {2, 2};
    static const float values[] = {1, 2, 3, 4};
    const gemmd_array weight = {sizeof weight, NULL, GEMMD_F32, 2, shape, values, NULL, 0};
    assert_ok(gemmd_set_put(connection, "w", &weight, 1, 0, NULL, NULL));
}

static gemmd_view open_weight(gemmd *connection)
{
    gemmd_tensor tensor;
    gemmd_view view;
    assert_ok(gemmd_tensor_open(connection, "w", &tensor));
    assert_ok(gemmd_tensor_view(connection, tensor, &view));
    return view;
}

static gemmd_status multiply(gemmd *connection, gemmd_view weight)
{
    const float x[2] = {1, 10};
    float y[2] = {0};
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = gemmd_matrix(GEMMD_F32, 1, 2, x);
    problem.b = weight;
    problem.d = gemmd_matrix(GEMMD_F32, 1, 2, y);
    const gemmd_status status = gemmd_matmul(connection, &problem, 1, NULL);
    ck_assert(status != GEMMD_OK || (y[0] == 31 && y[1] == 42));
    return status;
}

static const char *const faults[] = {
    "inject_fault = error\ninject_fault_after = 1",
    "inject_fault = hang\ninject_fault_after = 1\nhang_timeout = 3s",
};

START_TEST(a_lost_device_fails_the_work_and_ends_the_process)
{
    daemon_start(&gemmd_daemon, &(struct daemon_options){.config = faults[_i], .durable = true});
    gemmd *connection = connection_open(&gemmd_daemon, _i ? TRANSPORT_TCP : TRANSPORT_RINGS);
    put_weight(connection);
    const gemmd_view weight = open_weight(connection);
    assert_ok(multiply(connection, weight));
    assert_fails(multiply(connection, weight), GEMMD_DEVICE_LOST, "was lost");
    ck_assert_int_eq(daemon_end(&gemmd_daemon, 0), 1);
    ck_assert_ptr_nonnull(daemon_find_log(&gemmd_daemon, "exiting"));

    /* What systemd would do next. The client goes on with the same connection and handle. */
    daemon_configure(&gemmd_daemon, "");
    daemon_restart(&gemmd_daemon);
    for (int turn = 0; gemmd_ping(connection, NULL) != GEMMD_OK;)
        ck_assert(test_pause(&turn));
    assert_ok(multiply(connection, weight));
    gemmd_close(connection);
    daemon_stop(&gemmd_daemon);
}

static gemmd_status create_tensor(gemmd *connection, int64_t size_mib, gemmd_tensor *tensor)
{
    const int64_t shape[] = {size_mib, 1 << 20};
    const gemmd_array array = {sizeof array, NULL, GEMMD_INT8, 2, shape, NULL, NULL, 0};
    return gemmd_tensor_create(connection, &array, tensor);
}

START_TEST(running_out_of_device_memory_fails_one_request)
{
    daemon_start(&gemmd_daemon, &(struct daemon_options){.config = "max_device_bytes = 512MiB"});
    gemmd *greedy = connection_open(&gemmd_daemon, TRANSPORT_RINGS);
    gemmd *modest = connection_open(&gemmd_daemon, TRANSPORT_TCP);
    gemmd_tensor first, second;
    assert_fails(create_tensor(greedy, 1 << 20, &first), GEMMD_NO_MEMORY, "no room");
    assert_ok(create_tensor(greedy, 260, &first));
    assert_fails(create_tensor(greedy, 260, &second), GEMMD_NO_MEMORY, "no room");
    run_small_product(greedy);
    run_small_product(modest);

    assert_ok(gemmd_tensor_close(greedy, first));
    stats_await(greedy, "tensor_bytes", 0);
    assert_ok(create_tensor(modest, 260, &second));
    gemmd_close(greedy);
    gemmd_close(modest);
    daemon_stop(&gemmd_daemon);
}

static gemmd_status connect_to_device(int device, gemmd **connection)
{
    gemmd_options options = connection_options(&gemmd_daemon, TRANSPORT_RINGS);
    options.device = device;
    return gemmd_connect(&options, connection);
}

START_TEST(sessions_spread_over_two_devices_and_a_set_follows_them)
{
    const char *const again[] = {"--device",
                                 test_device_is_gpu() ? getenv("GEMMD_TEST_DEVICE") : "cpu", NULL};
    daemon_start(&gemmd_daemon, &(struct daemon_options){.arguments = again});
    gemmd *first, *second, *third;
    assert_ok(connect_to_device(0, &first));
    assert_ok(connect_to_device(-1, &second));
    ck_assert_int_eq(stats_number(first, "devices.1.sessions"), 1);
    assert_ok(connect_to_device(1, &third));
    ck_assert_int_eq(stats_number(first, "devices.1.sessions"), 2);
    gemmd_close(third);
    ck_assert_int_ne(connect_to_device(2, &third), GEMMD_OK);
    ck_assert_ptr_nonnull(strstr(gemmd_error(), "device"));

    put_weight(first);
    assert_ok(multiply(first, open_weight(first)));
    ck_assert_int_eq(stats_number(first, "devices.1.tensor_bytes"), 0);
    assert_ok(multiply(second, open_weight(second)));
    ck_assert_int_gt(stats_number(first, "devices.1.tensor_bytes"), 0);
    ck_assert_int_eq(stats_number(first, "devices.0.launches"), 1);
    ck_assert_int_eq(stats_number(first, "devices.1.launches"), 1);

    struct recipe in_regions = recipe_plain(ELEMENT_BF16, 70, 90, 110);
    recipe_set_places(&in_regions, PLACE_REGION);
    recipe_run(first, &in_regions);
    recipe_run(second, &in_regions);
    gemmd_close(first);
    gemmd_close(second);
    daemon_stop(&gemmd_daemon);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("device faults");
    TCase *cases = private_daemon_cases(suite);
    tcase_add_loop_test(cases, a_lost_device_fails_the_work_and_ends_the_process, 0, 2);
    tcase_add_test(cases, running_out_of_device_memory_fails_one_request);
    tcase_add_test(cases, sessions_spread_over_two_devices_and_a_set_follows_them);
    return suite;
}
