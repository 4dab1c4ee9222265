/* Clients that die or stall, and what the others see of it. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "tests/support/footprint.h"
#include "tests/support/offspring.h"
#include "tests/support/placement.h"
#include "tests/support/raw.h"

enum {
    MIB = 1 << 20,
    SLACK_BYTES = 32 * MIB,
    FLIGHT_QUOTA_BYTES = 32 * MIB
};

/* The rings and ipc are one tenant, and tcp is another. */
static enum transport other_tenant(int transport)
{
    return transport == TRANSPORT_TCP ? TRANSPORT_RINGS : TRANSPORT_TCP;
}

static void run_honest_product(gemmd *connection)
{
    struct recipe recipe = recipe_plain(ELEMENT_BF16, 33, 65, 47);
    recipe.places[OPERAND_B] = PLACE_TENSOR;
    recipe.places[OPERAND_D] = PLACE_REGION;
    recipe_run(connection, &recipe);
}

static gemmd_tensor create_tensor(gemmd *connection, int64_t size_bytes, const void *data)
{
    const gemmd_array array = {
        .size = sizeof array, .type = GEMMD_UINT8, .rank = 1, .shape = &size_bytes, .data = data};
    gemmd_tensor tensor;
    assert_ok(gemmd_tensor_create(connection, &array, &tensor));
    return tensor;
}

/* It dies with one upload done, a region, and a write and a put under way. */
static _Noreturn void upload_and_die(enum transport transport)
{
    static char bytes[2 * MIB];
    const int64_t size_bytes = sizeof bytes;
    const gemmd_array array = {
        .size = sizeof array, .type = GEMMD_UINT8, .rank = 1, .shape = &size_bytes, .data = bytes};
    gemmd *connection = offspring_connect(&shared_daemon, transport);
    gemmd_call *write, *put;
    void *region;
    const gemmd_tensor tensor = create_tensor(connection, size_bytes, bytes);
    assert_ok(gemmd_alloc(connection, MIB, &region));
    assert_ok(gemmd_tensor_write(connection, tensor, 0, bytes, sizeof bytes, &write));
    assert_ok(gemmd_set_put(connection, "doomed", &array, 1, 0, NULL, &put));
    raise(SIGKILL);
    abort();
}

START_TEST(a_hundred_killed_uploaders_leave_nothing)
{
    const struct footprint before = footprint_at_rest(&shared_daemon);
    for (int i = 0; i < 100; i++) {
        const pid_t pid = offspring_fork();
        if (pid == 0)
            upload_and_die(i % TRANSPORT_COUNT);
        int status = 0;
        waitpid(pid, &status, 0);
        require(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL,
                "uploader %d ended with wait status %#x", i, status);
    }

    for (int transport = TRANSPORT_IPC; transport <= TRANSPORT_TCP; transport++) {
        gemmd *connection = connection_open(&shared_daemon, transport);
        stats_await(connection, "sessions", 1);
        gemmd_set_remove(connection, "doomed"); /* A put may have got through. */
        gemmd_close(connection);
    }
    footprint_await(&shared_daemon, &before, SLACK_BYTES);
}
END_TEST

/* It asks for 2 GiB of results, which the daemon must neither compute ahead nor queue. */
START_TEST(a_client_that_never_reads_holds_nobody_up)
{
    const struct footprint before = footprint_at_rest(&shared_daemon);
    gemmd *other = connection_open(&shared_daemon, other_tenant(_i));
    gemmd *sibling = connection_open(&shared_daemon, _i);
    const int64_t problems_before = stats_number(other, "problems");
    const int64_t memory_before = footprint_status_bytes(&shared_daemon, "VmRSS");

    struct raw deaf;
    struct raw_product product;
    raw_open(&deaf, &shared_daemon, _i);
    raw_product_init(&product, 1024, 1024, 1, raw_tensor(&deaf, 1024), 0);
    for (int i = 0; i < LIMIT_OPEN_REQUESTS; i++) {
        wire_request request = product.request;
        require(raw_send(&deaf, &request, 1, NULL), "the session has ended");
    }
    for (int turn = 0; stats_number(other, "open_requests") < LIMIT_OPEN_REQUESTS / 2;)
        require(test_pause(&turn), "the requests did not arrive");

    for (int i = 0; i < 20; i++) {
        run_honest_product(other);
        run_honest_product(sibling);
    }
    ck_assert_int_ge(stats_number(other, "open_requests"), LIMIT_OPEN_REQUESTS / 2);
    ck_assert_int_lt(stats_number(other, "problems") - problems_before, LIMIT_OPEN_REQUESTS / 4);
    ck_assert_int_lt(footprint_status_bytes(&shared_daemon, "VmRSS") - memory_before, 256L * MIB);

    raw_close(&deaf);
    gemmd_close(sibling);
    gemmd_close(other);
    footprint_await(&shared_daemon, &before, SLACK_BYTES);
}
END_TEST

/* Its credit is never used. */
START_TEST(a_stalled_upload_holds_nobody_up)
{
    struct raw staller;
    struct raw_product product;
    raw_open(&staller, &shared_daemon, _i);
    raw_product_init(&product, 1, 1024, 1024, 0, 0);
    product.request.input_bytes = 4L * MIB;
    ck_assert(raw_send(&staller, &product.request, 1, NULL));
    for (const wire_reply *reply = NULL;
         !reply || reply->body_case != GEMMD__WIRE__REPLY__BODY_CREDIT;)
        require((reply = raw_reply(&staller)) &&
                    reply->body_case != GEMMD__WIRE__REPLY__BODY_RESULT,
                "the request ended with no credit");

    for (int transport = 0; transport < TRANSPORT_COUNT; transport++) {
        gemmd *connection = connection_open(&shared_daemon, transport);
        run_honest_product(connection);
        gemmd_close(connection);
    }
    assert_outcome(raw_ping(&staller), GEMMD_OK, "");
    raw_close(&staller);
}
END_TEST

static void assert_zeros(const unsigned char *bytes, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes; i++)
        require(bytes[i] == 0, "byte %zu of %zu is a stale %#x", i, size_bytes, bytes[i]);
}

/* Fresh memory is read, and then filled with NaN for whoever gets it next. */
static void use_fresh_memory(gemmd *connection, size_t size_bytes)
{
    void *region;
    unsigned char *bytes = memset(sample_allocate(size_bytes, 1), 0xff, size_bytes);
    const gemmd_tensor tensor = create_tensor(connection, (int64_t)size_bytes, NULL);
    assert_ok(gemmd_tensor_read(connection, tensor, 0, bytes, size_bytes, NULL));
    assert_zeros(bytes, size_bytes);
    assert_ok(gemmd_alloc(connection, size_bytes, &region));
    assert_zeros(region, size_bytes);

    memset(region, 0xff, size_bytes);
    assert_ok(gemmd_tensor_write(connection, tensor, 0, region, size_bytes, NULL));
    assert_ok(gemmd_tensor_close(connection, tensor));
    assert_ok(gemmd_free(connection, region));
    free(bytes);
}

/* The products have padding, repacks and rows past their last group: all places for stale bytes. */
START_TEST(large_small_large_from_two_tenants_has_no_stale_bytes)
{
    gemmd *tenants[] = {connection_open(&shared_daemon, _i),
                        connection_open(&shared_daemon, other_tenant(_i))};
    static const int64_t sides[] = {701, 5, 701, 13, 699};
    for (size_t i = 0; i < sizeof sides / sizeof *sides; i++) {
        const int64_t side = sides[i], sizes[] = {side / 3, 0, 1};
        struct recipe recipe = recipe_plain(ELEMENT_F16, side, side, 35);
        recipe.seed = i;
        recipe.layouts[OPERAND_A] = recipe.layouts[OPERAND_D] = LAYOUT_ODD_ROWS;
        recipe_run(tenants[i % 2], &recipe);
        recipe.ragged = RAGGED_M;
        recipe.groups = 3;
        recipe.sizes = sizes;
        recipe_run(tenants[i % 2], &recipe);
        use_fresh_memory(tenants[i % 2], (size_t)(side * side) * 2);
    }
    gemmd_close(tenants[0]);
    gemmd_close(tenants[1]);
}
END_TEST

/* Beyond an input, and in the gaps of an output, lie bytes that someone else left. */
START_TEST(a_view_cannot_reach_past_its_stream)
{
    const float values[] = {2, 3};
    struct raw raw;
    struct raw_product product;
    raw_open(&raw, &shared_daemon, _i);
    raw_product_init(&product, 2, 1, 1, 0, 0);
    product.request.input_bytes = product.request.payload_bytes = sizeof values;
    assert_outcome(raw_call(&raw, product.request, values), GEMMD_OK, "");
    ck_assert_mem_eq(raw.payload, ((float[]){4, 6}), sizeof values);

    product.a.rows = product.d.rows = 3;
    assert_outcome(raw_call(&raw, product.request, values), GEMMD_INVALID, "A");
    product.a.rows = product.d.rows = 2;
    product.d.row_stride = 1000;
    assert_outcome(raw_call(&raw, product.request, values), GEMMD_INVALID, "D");
    raw_close(&raw);
}
END_TEST

START_TEST(a_problem_over_the_flight_quota_runs_or_is_refused)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    const int64_t rows = 2 * (FLIGHT_QUOTA_BYTES / sizeof(float));
    float *column = sample_allocate(2 * (size_t)rows, sizeof(float)), one = 1;
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = gemmd_matrix(GEMMD_F32, rows, 1, column);
    problem.b = gemmd_matrix(GEMMD_F32, 1, 1, &one);
    problem.d = gemmd_matrix(GEMMD_F32, rows, 1, column + rows);
    if (_i == TRANSPORT_RINGS) /* The library passes it in a region, which is not in flight. */
        assert_ok(gemmd_matmul(connection, &problem, 1, NULL));
    else
        assert_fails(gemmd_matmul(connection, &problem, 1, NULL), GEMMD_QUOTA, "33554432");

    /* Together these are over it too, but each fits: so they wait their turn. */
    gemmd_problem pieces[16];
    for (int64_t i = 0; i < 16; i++) {
        pieces[i] = problem;
        pieces[i].a = gemmd_matrix(GEMMD_F32, rows / 64, 1, column + i * rows / 64);
        pieces[i].d = gemmd_matrix(GEMMD_F32, rows / 64, 1, column + rows + i * rows / 64);
        column[i * rows / 64] = (float)i + 1;
    }
    assert_ok(gemmd_matmul(connection, pieces, 16, NULL));
    ck_assert_mem_eq(column + rows, column, (size_t)rows / 4 * sizeof(float));
    free(column);
    gemmd_close(connection);
}
END_TEST

Suite *test_suite(void)
{
    static const struct daemon_options options = {
        .config = "stall_timeout = 10min\n[defaults]\nmax_flight_bytes = 32MiB"};
    Suite *suite = suite_create("isolation");
    TCase *cases = shared_daemon_cases(suite, &options);
    const int all = TRANSPORT_COUNT;
    tcase_add_test(cases, a_hundred_killed_uploaders_leave_nothing);
    tcase_add_loop_test(cases, a_client_that_never_reads_holds_nobody_up, 0, all);
    tcase_add_loop_test(cases, a_stalled_upload_holds_nobody_up, 0, all);
    tcase_add_loop_test(cases, large_small_large_from_two_tenants_has_no_stale_bytes, 0, all);
    tcase_add_loop_test(cases, a_view_cannot_reach_past_its_stream, 0, all);
    tcase_add_loop_test(cases, a_problem_over_the_flight_quota_runs_or_is_refused, 0, all);
    return suite;
}
