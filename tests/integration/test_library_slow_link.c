/* The library behind a relay of 80 kB/s, where one message takes longer than the timeout. */
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/integration/library.h"

enum {
    TIMEOUT_MS = 2000,
    TICK_MS = 10,
    TICK_BYTES = 800,
    LENGTH = 62500 /* Floats: three seconds' worth, and few enough to be one message. */
};

static struct {
    pthread_t thread;
    int listener;
    atomic_long allowed_bytes; /* From the daemon. After those the link is dead. */
} relay;

static gemmd *connection;
static float sent[LENGTH], received[LENGTH];
static gemmd_tensor tensor;

static struct sockaddr_in loopback(long port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* Gives the bytes that it passed on, or -1 once either end has closed. */
static long pass(int from, int to)
{
    char bytes[TICK_BYTES];
    if (poll(&(struct pollfd){.fd = from, .events = POLLIN}, 1, 0) != 1)
        return 0;
    const ssize_t size = recv(from, bytes, sizeof bytes, 0);
    return size > 0 ? send(to, bytes, size, MSG_NOSIGNAL) : -1;
}

static void *run_relay(void *unused)
{
    const struct sockaddr_in address =
        loopback(strtol(strrchr(shared_daemon.tcp, ':') + 1, NULL, 10));
    const int near = accept(relay.listener, NULL, NULL), far = socket(AF_INET, SOCK_STREAM, 0);
    require(connect(far, (const struct sockaddr *)&address, sizeof address) == 0, "no daemon");
    for (long passed = 0; passed >= 0 && pass(near, far) >= 0; poll(NULL, 0, TICK_MS)) {
        passed = relay.allowed_bytes > 0 ? pass(far, near) : 0;
        relay.allowed_bytes -= passed;
    }
    close(near);
    close(far);
    return unused;
}

static void set_up(void)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    relay.allowed_bytes = INT32_MAX;
    relay.listener = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(relay.listener, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(getsockname(relay.listener, (struct sockaddr *)&address, &size), 0);
    ck_assert_int_eq(listen(relay.listener, 1), 0);
    ck_assert_int_eq(pthread_create(&relay.thread, NULL, run_relay, NULL), 0);

    for (int i = 0; i < LENGTH; i++)
        sent[i] = (float)i;
    const gemmd_array array = array_of(NULL, &(int64_t){LENGTH}, sent);
    gemmd *quick = connection_open(&shared_daemon, TRANSPORT_TCP);
    assert_ok(gemmd_set_put(quick, "long", &array, 1, 0, NULL, NULL));
    gemmd_close(quick);

    char endpoint[32];
    snprintf(endpoint, sizeof endpoint, "tcp://127.0.0.1:%d", ntohs(address.sin_port));
    gemmd_options options = GEMMD_OPTIONS_INIT;
    options.endpoint = endpoint;
    options.timeout_ms = TIMEOUT_MS;
    assert_ok(gemmd_connect(&options, &connection));
    assert_ok(gemmd_tensor_open(connection, "long", &tensor));
}

static void tear_down(void)
{
    gemmd_close(connection);
    pthread_join(relay.thread, NULL);
    close(relay.listener);
}

START_TEST(a_slow_download_arrives)
{
    assert_ok(gemmd_tensor_read(connection, tensor, 0, received, sizeof received, NULL));
    ck_assert_mem_eq(received, sent, sizeof sent);
}
END_TEST

START_TEST(a_slow_upload_arrives)
{
    float d = 0;
    const gemmd_problem problem = product_of(
        gemmd_matrix(GEMMD_F32, 1, LENGTH, received),
        (gemmd_view){
            .type = GEMMD_F32, .rows = LENGTH, .cols = 1, .row_stride = 1, .tensor = tensor},
        scalar(&d));
    received[LENGTH - 1] = 1;
    assert_ok(gemmd_matmul(connection, &problem, 1, NULL));
    ck_assert_float_eq(d, LENGTH - 1);
}
END_TEST

START_TEST(a_link_that_stops_within_a_message_is_dead)
{
    relay.allowed_bytes = sizeof received / 4;
    assert_fails(gemmd_tensor_read(connection, tensor, 0, received, sizeof received, NULL),
                 GEMMD_DISCONNECTED, "did not answer within 2 s");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("library on a slow link");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, a_slow_download_arrives);
    tcase_add_test(cases, a_slow_upload_arrives);
    tcase_add_test(cases, a_link_that_stops_within_a_message_is_dead);
    return suite;
}
