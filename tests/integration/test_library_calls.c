/* Calls: waiting, polling, cancelling, and more of them than any window holds. */
#include <poll.h>

#include "tests/integration/library.h"

enum {
    MANY = 10000
};

static const struct daemon_options on_cpu = {.device = "cpu"};
static float inputs[MANY], outputs[MANY];
static gemmd_problem problems[MANY];

static void make_problems(void)
{
    for (int i = 0; i < MANY; i++) {
        inputs[i] = (float)i;
        outputs[i] = -1;
        problems[i] = doubling(scalar(&inputs[i]), scalar(&outputs[i]));
    }
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

START_TEST(ten_thousand_calls_may_come_before_the_first_wait)
{
    static gemmd_call *calls[MANY];
    gemmd *connection = connection_open(&shared_daemon, _i);
    make_problems();
    for (int i = 0; i < MANY; i++)
        assert_ok(gemmd_matmul(connection, &problems[i], 1, &calls[i]));
    for (int i = MANY - 1; i >= 0; i--) {
        assert_ok(gemmd_call_wait(calls[i], -1));
        require(outputs[i] == 2 * inputs[i], "call %d gave %g", i, outputs[i]);
        gemmd_call_free(calls[i]);
    }
    gemmd_close(connection);
}
END_TEST

START_TEST(in_a_long_list_bad_problems_fail_alone)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    make_problems();
    problems[7000].flags = 0x100; /* Refused by the library... */
    problems[3].d.cols = 0;       /* ...and by the daemon. */
    gemmd_call *call;
    assert_ok(gemmd_matmul(connection, problems, MANY, &call));
    assert_fails(gemmd_call_wait(call, -1), GEMMD_INVALID, "problem 3: D is 1x0");
    assert_fails(gemmd_call_status(call, 7000), GEMMD_UNSUPPORTED, "problem 7000: ");
    assert_fails(gemmd_call_status(call, MANY), GEMMD_INVALID, "no problem 10000");
    for (int i = 0; i < MANY; i++)
        require(i == 3 || i == 7000 || (!gemmd_call_status(call, i) && outputs[i] == 2 * inputs[i]),
                "problem %d gave %g", i, outputs[i]);
    assert_ok(gemmd_matmul(connection, NULL, 0, NULL));
    gemmd_close(connection);
}
END_TEST

START_TEST(large_and_small_problems_share_a_call)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    static struct request requests[24];
    const size_t count = sizeof requests / sizeof *requests;
    for (size_t i = 0; i < count; i++) {
        /* Eager, chunked and bounced inputs, with outputs that together pass the window. */
        struct recipe recipe = recipe_plain(ELEMENT_F32, (int64_t[]){3, 1500, 9000}[i % 3], 33, 31);
        recipe.layouts[OPERAND_A] = recipe.layouts[OPERAND_D] = i % LAYOUT_OUTPUT_COUNT;
        recipe.seed = i;
        request_init(&requests[i], connection, &recipe);
        problems[i] = requests[i].problem;
    }
    assert_ok(gemmd_matmul(connection, problems, count, NULL));
    for (size_t i = 0; i < count; i++) {
        request_check(&requests[i]);
        request_fini(&requests[i]);
    }
    gemmd_close(connection);
}
END_TEST

START_TEST(a_call_moves_while_nobody_waits)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    const struct recipe recipe = recipe_plain(ELEMENT_F32, 20000, 8, 16);
    struct request request;
    request_init(&request, connection, &recipe);
    gemmd_call *call;
    assert_ok(gemmd_matmul(connection, &request.problem, 1, &call));
    uint64_t done_bytes = 0, total_bytes = 1;
    for (int turn = 0; done_bytes < total_bytes; ck_assert(test_pause(&turn)))
        gemmd_call_progress(call, &done_bytes, &total_bytes);
    ck_assert_uint_eq(done_bytes, sizeof(float) * (20000 * 16 + 16 * 8 + 20000 * 8));
    assert_ok(gemmd_call_wait(call, -1));
    request_check(&request);
    request_fini(&request);
    gemmd_close(connection);
}
END_TEST

START_TEST(the_descriptor_gives_each_ended_call_once)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    make_problems();
    int fd;
    gemmd_call *calls[50], *waited, *freed;
    assert_ok(gemmd_fd(connection, &fd));
    ck_assert(!is_readable(fd, 0));
    assert_ok(gemmd_matmul(connection, &problems[50], 1, &waited));
    assert_ok(gemmd_matmul(connection, &problems[51], 1, &freed));
    for (int i = 0; i < 50; i++) {
        assert_ok(gemmd_matmul(connection, &problems[i], 1, &calls[i]));
        ck_assert_ptr_null(gemmd_call_context(calls[i]));
        gemmd_call_set_context(calls[i], &calls[i]);
    }
    assert_ok(gemmd_call_wait(waited, -1));
    gemmd_call_free(freed);

    for (int left = 50; left > 0; left--) {
        ck_assert(is_readable(fd, -1));
        gemmd_call *call = gemmd_next_ended(connection);
        gemmd_call **own = gemmd_call_context(call);
        ck_assert(own && *own == call && outputs[own - calls] == 2 * inputs[own - calls]);
        *own = NULL;
    }
    ck_assert(!is_readable(fd, 0));
    ck_assert_ptr_null(gemmd_next_ended(connection));
    gemmd_close(connection);
}
END_TEST

START_TEST(what_the_daemon_cannot_see_is_refused_here)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    float x[4] = {1, 2, 3, 4};
    const gemmd_problem good = doubling(scalar(&x[0]), scalar(&x[1]));
    gemmd_problem bad = doubling(scalar(x), scalar(x));
    assert_fails(gemmd_matmul(connection, &bad, 1, NULL), GEMMD_INVALID, "D overlaps A");
    bad = doubling(gemmd_matrix(GEMMD_F32, 2, 1, x), gemmd_matrix(GEMMD_F32, 2, 1, x + 2));
    bad.d.row_stride = 0;
    assert_fails(gemmd_matmul(connection, &bad, 1, NULL), GEMMD_INVALID, "D overlaps itself");
    bad = doubling(scalar(NULL), scalar(x));
    assert_fails(gemmd_matmul(connection, &bad, 1, NULL), GEMMD_INVALID, "neither data nor");
    bad = good;
    bad.bias.data = x;
    assert_fails(gemmd_matmul(connection, &bad, 1, NULL), GEMMD_INVALID, "bias has no type");
    bad = good;
    bad.a.reserved = 1;
    assert_fails(gemmd_matmul(connection, &bad, 1, NULL), GEMMD_UNSUPPORTED, "reserved");
    assert_fails(gemmd_matmul(NULL, &good, 1, NULL), GEMMD_INVALID, "`connection` is NULL");
    assert_fails(gemmd_matmul(connection, &(gemmd_problem){0}, 1, NULL), GEMMD_INVALID, "_INIT");
    gemmd_close(connection);
}
END_TEST

START_TEST(problems_that_share_an_output_with_another_are_refused)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    void *region;
    assert_ok(gemmd_alloc(connection, sizeof(float[8]), &region));
    float *places[] = {(float[8]){0}, region};
    for (int i = 0; i < 2; i++) {
        float *x = places[i];
        x[0] = 1;
        const gemmd_problem list[] = {
            doubling(scalar(x), scalar(x + 1)), doubling(scalar(x + 1), scalar(x + 2)),
            doubling(scalar(x), scalar(x + 3)), doubling(scalar(x), scalar(x + 4)),
            doubling(scalar(x), scalar(x + 4))};
        gemmd_call *call;
        assert_ok(gemmd_matmul(connection, list, 5, &call));
        assert_fails(gemmd_call_wait(call, -1), GEMMD_INVALID, "0: D overlaps A of problem 1");
        assert_fails(gemmd_call_status(call, 1), GEMMD_INVALID, "1: A overlaps D of problem 0");
        assert_ok(gemmd_call_status(call, 2));
        assert_fails(gemmd_call_status(call, 3), GEMMD_INVALID, "3: D overlaps D of problem 4");
        assert_fails(gemmd_call_status(call, 4), GEMMD_INVALID, "4: D overlaps D of problem 3");
        ck_assert(x[1] == 0 && x[2] == 0 && x[3] == 2 && x[4] == 0);
    }
    gemmd_close(connection);
}
END_TEST

START_TEST(every_input_that_is_read_counts_in_an_overlap)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    float a = 1, d[2] = {3, 5};
    const int32_t size = 1;
    const gemmd_view shared = scalar(d);
    gemmd_problem list[] = {doubling(scalar(&a), shared), doubling(scalar(&a), scalar(d + 1))};
    list[1].c = shared;
    assert_ok(gemmd_matmul(connection, list, 2, NULL));
    list[1].beta = 1;
    assert_fails(gemmd_matmul(connection, list, 2, NULL), GEMMD_INVALID, "C of problem 1");
    list[1].c = list[1].d;
    assert_ok(gemmd_matmul(connection, list, 2, NULL));
    ck_assert(d[0] == 2 && d[1] == 4);
    list[1].ragged = GEMMD_RAGGED_M;
    list[1].sizes = gemmd_matrix(GEMMD_INT32, 1, 1, &size);
    list[1].b = (gemmd_view){0};
    list[1].b_list = &shared;
    list[1].b_count = 1;
    assert_fails(gemmd_matmul(connection, list, 2, NULL), GEMMD_INVALID, "B of problem 1");
    gemmd_close(connection);
}
END_TEST

START_TEST(an_overlap_is_found_at_the_far_end_of_any_axis)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    float x[32] = {0}, a = 1;
    const int64_t sign = _i % 2 ? -1 : 1;
    gemmd_view far = scalar(x);
    far.offset = 16;
    int64_t *const axes[][2] = {{&far.groups, &far.group_stride},
                                {&far.rows, &far.row_stride},
                                {&far.cols, &far.col_stride}};
    *axes[_i / 2][0] = 3;
    *axes[_i / 2][1] = 4 * sign;
    gemmd_problem pair[] = {doubling(scalar(&a), scalar(x + 16 + 8 * sign)),
                            doubling(scalar(&a), resident_scalar(connection, 0))};
    pair[1].b = far;
    assert_fails(gemmd_matmul(connection, pair, 2, NULL), GEMMD_INVALID, "B of problem 1");
    gemmd_close(connection);
}
END_TEST

START_TEST(problems_of_a_later_release_run_unless_they_use_more)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    make_problems();
    struct {
        gemmd_problem known;
        uint64_t later;
    } list[] = {{problems[1], 0}, {problems[2], 1}, {problems[3], 0}};
    for (int i = 0; i < 3; i++)
        list[i].known.size = sizeof list[i];
    assert_fails(gemmd_matmul(connection, &list[0].known, 3, NULL), GEMMD_UNSUPPORTED, "problem 1");
    ck_assert(outputs[1] == 2 && outputs[2] == -1 && outputs[3] == 6);
    gemmd_close(connection);
}
END_TEST

START_TEST(what_is_not_needed_is_not_read)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    const gemmd_view unmapped = scalar((const float *)16);
    float d = 5;
    gemmd_problem problem = product_of(unmapped, unmapped, scalar(&d));
    problem.c = problem.scale_a = problem.scale_b = unmapped;
    problem.alpha = 0;
    assert_ok(gemmd_matmul(connection, &problem, 1, NULL));
    ck_assert_float_eq(d, 0);
    gemmd_close(connection);
}
END_TEST

START_TEST(a_cancelled_call_ends_each_problem_once)
{
    struct test_daemon daemon;
    daemon_start(&daemon, &on_cpu);
    gemmd *connection = connection_open(&daemon, _i);
    make_problems();
    const gemmd_view tensor = resident_scalar(connection, 1);
    problems[999].d = tensor; /* Past the window, so never sent. */
    gemmd_call *call;
    daemon_freeze(&daemon);
    assert_ok(gemmd_matmul(connection, problems, 1000, &call));
    assert_fails(gemmd_call_wait(call, 0), GEMMD_PENDING, "");
    assert_fails(gemmd_call_wait(call, 20), GEMMD_PENDING, "");
    gemmd_call_cancel(call);
    assert_fails(gemmd_call_status(call, 999), GEMMD_CANCELLED, "problem 999");
    assert_fails(gemmd_call_status(call, 0), GEMMD_PENDING, "");
    daemon_thaw(&daemon);
    assert_fails(gemmd_call_wait(call, -1), GEMMD_CANCELLED, "cancelled");
    for (int i = 0; i < 999; i++) {
        const gemmd_status status = gemmd_call_status(call, i);
        require(status == GEMMD_CANCELLED || (!status && outputs[i] == 2 * inputs[i]),
                "problem %d: %s", i, gemmd_status_name(status));
    }
    const gemmd_problem reader = doubling(tensor, scalar(outputs));
    assert_fails(gemmd_matmul(connection, &reader, 1, NULL), GEMMD_DEPENDENCY, "last write failed");
    gemmd_close(connection);
    daemon_stop(&daemon);
}
END_TEST

START_TEST(an_upload_can_be_given_up_half_way)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    const int64_t length = 8 << 20;
    for (int round = 0; round < 3; round++) {
        float *values = sample_allocate(length, sizeof *values);
        const gemmd_array array = array_of(NULL, &length, values);
        gemmd_call *call;
        assert_ok(gemmd_set_put(connection, "given-up", &array, 1, 0, NULL, &call));
        gemmd_call_wait(call, 2 * round);
        gemmd_call_free(call);
        free(values);
        ck_assert(is_working(connection));
    }
    gemmd_close(connection);
}
END_TEST

/* It has to wait for a chain of long products, whatever the device. */
START_TEST(a_deadline_ends_a_problem)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = GEMMD_F64;
    array.rank = 2;
    const int64_t side = test_device_is_gpu() ? 4096 : 512;
    array.shape = (const int64_t[]){side, side};
    gemmd_tensor a, d;
    assert_ok(gemmd_tensor_create(connection, &array, &a));
    assert_ok(gemmd_tensor_create(connection, &array, &d));
    for (int i = 0; i < 21; i++)
        problems[i] =
            product_of(view_of(connection, a), view_of(connection, a), view_of(connection, d));
    problems[20].deadline_ms = 1;
    assert_fails(gemmd_matmul(connection, problems, 21, NULL), GEMMD_DEADLINE, "problem 20");
    gemmd_close(connection);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("library calls");
    TCase *cases = shared_daemon_cases(suite, NULL);
    add_transport_test(cases, ten_thousand_calls_may_come_before_the_first_wait);
    add_transport_test(cases, in_a_long_list_bad_problems_fail_alone);
    add_transport_test(cases, large_and_small_problems_share_a_call);
    add_transport_test(cases, a_call_moves_while_nobody_waits);
    add_transport_test(cases, the_descriptor_gives_each_ended_call_once);
    tcase_add_test(cases, what_the_daemon_cannot_see_is_refused_here);
    add_transport_test(cases, problems_that_share_an_output_with_another_are_refused);
    tcase_add_test(cases, every_input_that_is_read_counts_in_an_overlap);
    tcase_add_loop_test(cases, an_overlap_is_found_at_the_far_end_of_any_axis, 0, 6);
    tcase_add_test(cases, problems_of_a_later_release_run_unless_they_use_more);
    add_transport_test(cases, what_is_not_needed_is_not_read);
    add_transport_test(cases, an_upload_can_be_given_up_half_way);
    add_transport_test(cases, a_deadline_ends_a_problem);
    add_transport_test(private_daemon_cases(suite), a_cancelled_call_ends_each_problem_once);
    return suite;
}
