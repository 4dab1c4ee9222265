/* What a program sees when its daemon dies, stops or restarts, and while it is busy itself. */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/integration/library.h"
#include "tests/support/raw.h"

static struct test_daemon server;
static gemmd *connection;

static void start(enum transport transport, int timeout_ms, const char *config)
{
    daemon_start(&server,
                 &(struct daemon_options){.device = "cpu", .durable = true, .config = config});
    gemmd_options options = connection_options(&server, transport);
    if (timeout_ms)
        options.timeout_ms = timeout_ms;
    assert_ok(gemmd_connect(&options, &connection));
}

static void stop(void)
{
    gemmd_close(connection);
    daemon_stop(&server);
}

/* Kills it with a call pending, so that the library is sure to have seen the loss. */
static void kill_daemon(void)
{
    float a = 1, d = 0;
    const gemmd_problem problem = doubling(scalar(&a), scalar(&d));
    gemmd_call *call;
    daemon_freeze(&server);
    assert_ok(gemmd_matmul(connection, &problem, 1, &call));
    daemon_end(&server, SIGKILL);
    assert_fails(gemmd_call_wait(call, -1), GEMMD_DISCONNECTED, "lost the daemon");
    gemmd_call_free(call);
}

START_TEST(pending_calls_fail_and_are_not_sent_again)
{
    start(_i, 0, NULL);
    static gemmd_problem problems[1000];
    static float a[300000], d[300000];
    for (int i = 0; i < 1000; i++)
        problems[i] = doubling(scalar(a), scalar(&d[i]));
    problems[1] = doubling(gemmd_matrix(GEMMD_F32, 200000, 1, a),
                           gemmd_matrix(GEMMD_F32, 200000, 1, d + 2000));
    gemmd_call *call;
    int fd;
    assert_ok(gemmd_fd(connection, &fd));
    daemon_freeze(&server);
    assert_ok(gemmd_matmul(connection, problems, 1000, &call));
    daemon_restart(&server);

    ck_assert_int_eq(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
    ck_assert_ptr_eq(gemmd_next_ended(connection), call);
    for (int i = 0; i < 1000; i++)
        assert_fails(gemmd_call_status(call, i), GEMMD_DISCONNECTED, "lost the daemon");
    ck_assert(is_working(connection));
    ck_assert_int_eq(stats_number(connection, "problems"), 1);
    stop();
}
END_TEST

START_TEST(a_restart_while_idle_fails_no_call)
{
    start(TRANSPORT_RINGS, 0, NULL);
    daemon_restart(&server);
    gemmd_info info = GEMMD_INFO_INIT;
    assert_ok(gemmd_ping(connection, &info));
    ck_assert_int_eq(info.shared_memory, 1);
    stop();
}
END_TEST

static void *try_product(void *succeeded)
{
    *(bool *)succeeded = is_working(connection);
    return NULL;
}

START_TEST(calls_wait_for_the_daemon_to_come_back)
{
    start(_i, 0, NULL);
    kill_daemon();
    pthread_t threads[4];
    bool succeeded[4];
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, try_product, &succeeded[i]), 0);
    daemon_restart(&server);
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        ck_assert(succeeded[i]);
    }
    ck_assert_int_eq(stats_number(connection, "sessions"), 1);
    stop();
}
END_TEST

struct worker {
    pthread_t thread;
    gemmd_view weight; /* 3 */
    int64_t rows;
    atomic_int successes;
    atomic_bool stopping;
    char failure[400];
};

/* Each turn takes memory, so that a loss can come at any point of a region's life. */
static gemmd_status triple_column(const struct worker *worker, float value)
{
    void *memory;
    float *a = sample_allocate(worker->rows, sizeof *a);
    a[worker->rows - 1] = value;
    gemmd_status status = gemmd_alloc(connection, worker->rows * sizeof *a, &memory);
    const gemmd_problem problem =
        product_of(gemmd_matrix(GEMMD_F32, worker->rows, 1, a), worker->weight,
                   gemmd_matrix(GEMMD_F32, worker->rows, 1, memory));
    if (!status)
        status = gemmd_matmul(connection, &problem, 1, NULL);
    if (!status && ((float *)memory)[worker->rows - 1] != 3 * value)
        status = GEMMD_INVALID;
    free(a);
    return gemmd_free(connection, memory) ? GEMMD_INVALID : status;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (int turn = 1; !worker->stopping; turn++) {
        const gemmd_status status = triple_column(worker, (float)(turn % 1000 + 1));
        if (status && status != GEMMD_DISCONNECTED)
            snprintf(worker->failure, sizeof worker->failure, "%s, or a wrong result; last: %s",
                     gemmd_status_name(status), gemmd_error());
        worker->successes += status != GEMMD_DISCONNECTED;
    }
    return NULL;
}

START_TEST(busy_threads_ride_out_restarts)
{
    start(_i, 0, NULL);
    const gemmd_view weight = named_scalar(connection, "weight", 3);
    struct worker workers[] = {{.rows = 1}, {.rows = 1}, {.rows = 30000}, {.rows = 100000}};
    for (int i = 0; i < 4; i++) {
        workers[i].weight = weight;
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int round = 0; round < 6; round++) {
        daemon_restart(&server);
        for (int i = 0; i < 4; i++)
            for (int turn = 0, before = workers[i].successes; workers[i].successes < before + 2;)
                require(test_pause(&turn), "thread %d does not recover", i);
    }
    for (int i = 0; i < 4; i++) {
        workers[i].stopping = true;
        pthread_join(workers[i].thread, NULL);
        ck_assert_str_eq(workers[i].failure, "");
    }
    stop();
}
END_TEST

START_TEST(sets_outlast_a_restart_unless_changed_and_anonymous_tensors_do_not)
{
    start(_i, 0, NULL);
    const gemmd_view kept = named_scalar(connection, "kept", 1);
    const gemmd_view replaced = named_scalar(connection, "replaced", 2);
    const gemmd_view removed = named_scalar(connection, "removed", 3);
    const gemmd_view anonymous = resident_scalar(connection, 4);
    named_scalar(connection, "replaced", 20);
    assert_ok(gemmd_set_remove(connection, "removed"));
    kill_daemon();
    daemon_restart(&server);

    /* It takes whichever of the daemon's handles an old one might be mistaken for. */
    const gemmd_view fresh = resident_scalar(connection, 5);
    float d[4] = {0};
    const gemmd_problem problems[] = {doubling(kept, scalar(d)), doubling(replaced, scalar(d + 1)),
                                      doubling(removed, scalar(d + 2)),
                                      doubling(anonymous, scalar(d + 3))};
    gemmd_call *call;
    assert_ok(gemmd_matmul(connection, problems, 4, &call));
    assert_fails(gemmd_call_wait(call, -1), GEMMD_STALE, "/replaced was replaced or removed");
    assert_fails(gemmd_call_status(call, 2), GEMMD_STALE, "/removed was replaced or removed");
    assert_fails(gemmd_call_status(call, 3), GEMMD_STALE, "it was anonymous");
    assert_fails(gemmd_tensor_read(connection, anonymous.tensor, 0, d, 4, NULL), GEMMD_STALE,
                 "anonymous");
    ck_assert_float_eq(d[0], 2);
    assert_ok(gemmd_tensor_close(connection, anonymous.tensor));
    assert_ok(gemmd_tensor_close(connection, replaced.tensor));
    ck_assert(doubles_to(connection, fresh, 10));
    stop();
}
END_TEST

START_TEST(allocated_memory_keeps_its_contents_and_its_use)
{
    start(_i, 0, NULL);
    void *memory;
    assert_ok(gemmd_alloc(connection, 1 << 20, &memory));
    float *values = memory;
    values[100000] = 7;
    kill_daemon();
    daemon_restart(&server);
    const gemmd_problem problem = doubling(scalar(values + 100000), scalar(values));
    assert_ok(gemmd_matmul(connection, &problem, 1, NULL));
    ck_assert_float_eq(values[0], 14);
    assert_ok(gemmd_free(connection, memory));
    stop();
}
END_TEST

START_TEST(a_silent_daemon_is_given_up_on_and_cannot_write_afterwards)
{
    start(_i, 2000, NULL);
    gemmd *observer = connection_open(&server, TRANSPORT_RINGS);
    void *memory;
    assert_ok(gemmd_alloc(connection, 4096, &memory));
    float *values = memory;
    values[0] = 1;
    /* A second mapping of a region, to stand for a device that is slow to stop. */
    float *late = _i == TRANSPORT_RINGS ? mremap(memory, 0, 4096, MREMAP_MAYMOVE) : NULL;
    ck_assert_ptr_ne(late, MAP_FAILED);
    const gemmd_problem problem = doubling(scalar(values), scalar(values + 1));
    daemon_freeze(&server);
    assert_fails(gemmd_matmul(connection, &problem, 1, NULL), GEMMD_DISCONNECTED,
                 "did not answer within 2 s");
    if (late)
        late[1] = 2;
    daemon_thaw(&server);
    stats_await(observer, "sessions", 1);
    ck_assert(values[0] == 1 && values[1] == 0);
    ck_assert(is_working(connection));
    gemmd_close(observer);
    stop();
}
END_TEST

START_TEST(a_daemon_that_stays_away_is_reported_after_the_timeout)
{
    start(_i, 1500, NULL);
    kill_daemon();
    assert_fails(gemmd_ping(connection, NULL), GEMMD_DISCONNECTED, "no daemon at");
    stop();
}
END_TEST

/* Takes the dead daemon's socket, and answers nobody. */
static void *listen_after(void *delay_ms)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/gemmd.sock", server.directory);
    poll(NULL, 0, *(int *)delay_ms);
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    require(unlink(address.sun_path) == 0 &&
                bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0,
            "cannot listen on %s", address.sun_path);
    return (void *)(intptr_t)fd;
}

START_TEST(silence_is_the_reason_only_when_it_has_lasted)
{
    int delay_ms = _i ? 3500 : 100;
    pthread_t listener;
    void *fd;
    start(TRANSPORT_IPC, 4000, NULL);
    kill_daemon();
    ck_assert_int_eq(pthread_create(&listener, NULL, listen_after, &delay_ms), 0);
    assert_fails(gemmd_ping(connection, NULL), GEMMD_DISCONNECTED,
                 _i ? "no daemon at" : "did not answer");
    pthread_join(listener, &fd);
    close((int)(intptr_t)fd);
    stop();
}
END_TEST

/* The device hangs, but the daemon answers: the call outlasts the timeout, twice over. */
START_TEST(a_busy_daemon_is_not_a_silent_one)
{
    start(_i, 1500, "inject_fault = hang\nhang_timeout = 5min");
    float a = 1, d = 0;
    const gemmd_problem problem = doubling(scalar(&a), scalar(&d));
    gemmd_call *call;
    assert_ok(gemmd_matmul(connection, &problem, 1, &call));
    assert_fails(gemmd_call_wait(call, 3000), GEMMD_PENDING, "");
    daemon_end(&server, SIGKILL);
    stop();
}
END_TEST

/* A silent client's session, which began later, shows when a lease has had time to run out. */
START_TEST(the_lease_is_renewed_while_the_program_does_other_things)
{
    start(TRANSPORT_TCP, 0, "lease_timeout = 2s");
    const gemmd_view tensor = resident_scalar(connection, 3);
    struct raw silent;
    raw_open(&silent, &server, TRANSPORT_TCP);
    gemmd *observer = connection_open(&server, TRANSPORT_RINGS);
    stats_await(observer, "sessions", 2);
    raw_close(&silent);
    ck_assert(doubles_to(connection, tensor, 6));
    gemmd_close(observer);
    stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("library recovery");
    TCase *cases = private_daemon_cases(suite);
    add_transport_test(cases, pending_calls_fail_and_are_not_sent_again);
    tcase_add_test(cases, a_restart_while_idle_fails_no_call);
    add_transport_test(cases, calls_wait_for_the_daemon_to_come_back);
    add_transport_test(cases, busy_threads_ride_out_restarts);
    add_transport_test(cases, sets_outlast_a_restart_unless_changed_and_anonymous_tensors_do_not);
    add_transport_test(cases, allocated_memory_keeps_its_contents_and_its_use);
    tcase_add_loop_test(cases, a_silent_daemon_is_given_up_on_and_cannot_write_afterwards,
                        TRANSPORT_RINGS, TRANSPORT_IPC + 1);
    tcase_add_loop_test(cases, a_daemon_that_stays_away_is_reported_after_the_timeout,
                        TRANSPORT_RINGS, TRANSPORT_IPC + 1);
    tcase_add_loop_test(cases, silence_is_the_reason_only_when_it_has_lasted, 0, 2);
    tcase_add_loop_test(cases, a_busy_daemon_is_not_a_silent_one, TRANSPORT_RINGS,
                        TRANSPORT_IPC + 1);
    tcase_add_test(cases, the_lease_is_renewed_while_the_program_does_other_things);
    return suite;
}
