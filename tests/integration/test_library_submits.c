/* A submit that gives a call never waits for the daemon, and a wait can be given up at a signal. */
#include <dirent.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/time.h>

#include "tests/integration/library.h"
#include "tests/support/footprint.h"

enum {
    MANY = 3000 /* More than the daemon holds, and than a blocking call queues. */
};

static struct test_daemon server;
static gemmd *connection;
static float outputs[MANY];
static gemmd_problem problems[MANY];

static void open_connection(enum transport transport, int timeout_ms)
{
    gemmd_options options = connection_options(&server, transport);
    options.timeout_ms = timeout_ms;
    assert_ok(gemmd_connect(&options, &connection));
}

static void start(enum transport transport, int timeout_ms)
{
    daemon_start(&server, &(struct daemon_options){.device = "cpu", .durable = true});
    open_connection(transport, timeout_ms);
}

static void stop(void)
{
    gemmd_close(connection);
    daemon_stop(&server);
}

static gemmd_call *submit(gemmd_view a, int count)
{
    gemmd_call *call;
    for (int i = 0; i < count; i++)
        problems[i] = doubling(a, scalar(&outputs[i]));
    assert_ok(gemmd_matmul(connection, problems, count, &call));
    return call;
}

/* Kills it with a call pending, so that the library is sure to have seen the loss. */
static void kill_daemon(void)
{
    daemon_freeze(&server);
    gemmd_call *call = submit(scalar(&(float){1}), 1);
    daemon_end(&server, SIGKILL);
    assert_fails(gemmd_call_wait(call, -1), GEMMD_DISCONNECTED, "lost the daemon");
    gemmd_call_free(call);
}

START_TEST(calls_made_while_the_daemon_is_down_run_when_it_is_back)
{
    start(_i, 30000);
    const gemmd_view kept = named_scalar(connection, "kept", 3);
    const gemmd_view closed = named_scalar(connection, "closed", 4);
    const gemmd_view removed = named_scalar(connection, "removed", 5);
    assert_ok(gemmd_set_remove(connection, "removed"));
    kill_daemon();

    float read = 0, stale = 0, unused = 0;
    const gemmd_array array = array_of(NULL, &(int64_t){1}, &(float){6});
    gemmd_call *calls[] = {submit(kept, MANY), NULL, NULL}, *fails, *cancelled;
    assert_ok(gemmd_tensor_read(connection, removed.tensor, 0, &stale, sizeof stale, &fails));
    assert_ok(gemmd_tensor_read(connection, closed.tensor, 0, &unused, sizeof unused, &cancelled));
    assert_ok(gemmd_tensor_read(connection, closed.tensor, 0, &read, sizeof read, &calls[1]));
    assert_ok(gemmd_tensor_close(connection, closed.tensor));
    assert_ok(gemmd_set_put(connection, "new", &array, 1, 0, NULL, &calls[2]));
    assert_fails(gemmd_call_wait(calls[0], 50), GEMMD_PENDING, "");
    gemmd_call_cancel(cancelled);
    assert_fails(gemmd_call_wait(cancelled, 0), GEMMD_CANCELLED, "before it was sent");

    daemon_restart(&server);
    gemmd *observer = connection_open(&server, TRANSPORT_RINGS);
    stats_await(observer, "problems", MANY); /* While nobody waits for the calls. */
    gemmd_close(observer);
    for (int i = 0; i < 3; i++)
        assert_ok(gemmd_call_wait(calls[i], -1));
    assert_fails(gemmd_call_wait(fails, -1), GEMMD_STALE, "/removed was replaced or removed");
    ck_assert(outputs[0] == 6 && outputs[MANY - 1] == 6 && read == 4 && stale == 0 && unused == 0);
    stop();
}
END_TEST

START_TEST(a_call_fails_by_itself_if_the_daemon_stays_down)
{
    start(_i, 1500);
    int fd;
    assert_ok(gemmd_fd(connection, &fd));
    kill_daemon();
    gemmd_call *call = submit(scalar(&(float){1}), MANY);
    ck_assert_int_eq(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
    ck_assert_ptr_eq(gemmd_next_ended(connection), call);
    assert_fails(gemmd_call_status(call, MANY - 1), GEMMD_DISCONNECTED, "no daemon at");
    daemon_restart(&server);
    ck_assert(is_working(connection));
    ck_assert_int_eq(stats_number(connection, "problems"), 1);
    stop();
}
END_TEST

/* ---- Signals */

static atomic_int interrupted; /* One of libzmq's threads may take the signal, as it starts. */

static void on_signal(int number)
{
    interrupted = number;
}

/* Without SA_RESTART, as Python installs its handlers. 0 stops it. */
static void interrupt_every(int interval_us)
{
    const struct timeval interval = {0, interval_us};
    require(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0 &&
                setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL) == 0,
            "cannot set a timer");
}

static int count_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    require(directory, "cannot list the descriptors");
    int count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

/* What a program does at Ctrl-C. The daemon has stalled, so the signal comes in the wait. */
static void give_up_a_call(gemmd_view a)
{
    daemon_freeze(&server);
    interrupt_every(300);
    gemmd_call *call = submit(a, MANY);
    interrupted = 0;
    do
        assert_fails(gemmd_call_wait(call, 20), GEMMD_PENDING, "");
    while (!interrupted);
    gemmd_call_cancel(call);
    assert_fails(gemmd_call_status(call, MANY - 1), GEMMD_CANCELLED, "before it was sent");
    daemon_thaw(&server);
    gemmd_call_free(call);
}

START_TEST(a_wait_that_is_given_up_at_a_signal_leaks_nothing)
{
    daemon_start(&server, &(struct daemon_options){.device = "cpu"});
    const struct footprint before = footprint_at_rest(&server);
    const int descriptors = count_descriptors();
    for (int round = 0; round < 5; round++) {
        interrupt_every(300);
        open_connection(_i, 30000);
        void *region;
        assert_ok(gemmd_alloc(connection, sizeof(float), &region));
        const gemmd_view a = round % 2 ? scalar(region) : resident_scalar(connection, 1);
        interrupt_every(0);
        give_up_a_call(a);
        assert_ok(gemmd_free(connection, region));
        ck_assert(is_working(connection));
        gemmd_close(connection);
    }
    interrupt_every(0);
    ck_assert_int_eq(count_descriptors(), descriptors);
    footprint_await(&server, &before, 16 << 20);
    daemon_stop(&server);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("library submits");
    TCase *cases = private_daemon_cases(suite);
    add_transport_test(cases, calls_made_while_the_daemon_is_down_run_when_it_is_back);
    add_transport_test(cases, a_call_fails_by_itself_if_the_daemon_stays_down);
    add_transport_test(cases, a_wait_that_is_given_up_at_a_signal_leaks_nothing);
    return suite;
}
