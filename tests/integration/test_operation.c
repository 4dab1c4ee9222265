/* The metrics port, and the drain that it reports. */
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/placement.h"

#define METRICS "metrics = 127.0.0.1:0\n"
#define HANG "inject_fault = hang\nhang_timeout = 1h\n"

static struct test_daemon gemmd_daemon;
static uint16_t http_port;

static void start(const char *config)
{
    daemon_start(&gemmd_daemon, &(struct daemon_options){.config = config, .device = "cpu"});
    const char *port = daemon_find_log(&gemmd_daemon, "metrics on 127.0.0.1:");
    http_port = port ? (uint16_t)strtoul(port, NULL, 10) : 0;
}

static int http_connect(void)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(http_port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static void assert_http(const char *request, const char *code, const char *text)
{
    static char reply[1 << 16];
    const int fd = http_connect();
    ck_assert_int_gt(dprintf(fd, "%s HTTP/1.0\r\n\r\n", request), 0);
    const ssize_t length = recv(fd, reply, sizeof reply - 1, MSG_WAITALL);
    close(fd);
    ck_assert_int_gt(length, 12);
    reply[length] = '\0';
    ck_assert_mem_eq(reply + strlen("HTTP/1.x "), code, 3);
    ck_assert_msg(strstr(reply, text), "the reply to %s has no %s", request, text);
}

START_TEST(the_page_counts_by_tenant)
{
    start(METRICS);
    gemmd *connection = connection_open(&gemmd_daemon, TRANSPORT_TCP);
    const struct recipe recipe = recipe_plain(ELEMENT_F32, 2, 3, 4);
    recipe_run(connection, &recipe);
    assert_http("GET /metrics", "200", "\ngemmd_tenant_flops_total{tenant=\"anonymous\"} 48\n");
    assert_http("GET /metrics", "200", "\ngemmd_device_launch_problems_count{device=\"0\"} 1\n");
    assert_http("GET /health", "200", "\r\n\r\nok\n");
    assert_http("GET /", "404", "/metrics");
    assert_http("POST /metrics", "405", "Allow: GET");
    gemmd_close(connection);
    daemon_stop(&gemmd_daemon);
}

START_TEST(the_port_recovers_from_more_connections_than_it_takes)
{
    enum {
        IDLE_COUNT = 100
    };
    int idle[IDLE_COUNT];
    start(METRICS);
    for (int i = 0; i < IDLE_COUNT; i++)
        idle[i] = http_connect();
    gemmd_close(connection_open(&gemmd_daemon, TRANSPORT_RINGS));
    assert_http("GET /health", "200", "ok");
    for (int i = 0; i < IDLE_COUNT; i++)
        close(idle[i]);
    daemon_stop(&gemmd_daemon);
}

/* Returns once the daemon has the request: a session's messages arrive in order. */
static gemmd_call *submit(gemmd *connection, struct request *request, int64_t side)
{
    struct recipe recipe = recipe_plain(ELEMENT_F32, side, side, side);
    gemmd_call *call;
    request_init(request, connection, &recipe);
    assert_ok(gemmd_matmul(connection, &request->problem, 1, &call));
    assert_ok(gemmd_ping(connection, NULL));
    return call;
}

START_TEST(a_drain_finishes_the_open_requests)
{
    start("drain_timeout = 1h");
    gemmd *connection = connection_open(&gemmd_daemon, _i);
    gemmd *idle = connection_open(&gemmd_daemon, _i);
    struct request request;
    gemmd_call *call = submit(connection, &request, 1500);
    kill(gemmd_daemon.pid, SIGTERM);
    assert_ok(gemmd_call_wait(call, -1));
    ck_assert_int_eq(daemon_end(&gemmd_daemon, 0), 0);
    request_check(&request);
    gemmd_call_free(call);
    request_fini(&request);
    gemmd_close(connection);
    gemmd_close(idle);
    daemon_stop(&gemmd_daemon);
}

static void assert_cut_short(gemmd *connection, struct request *request, gemmd_call *call)
{
    ck_assert_int_eq(daemon_end(&gemmd_daemon, 0), 0);
    ck_assert_ptr_nonnull(daemon_find_log(&gemmd_daemon, "stopped before all work had ended"));
    assert_fails(gemmd_call_wait(call, -1), GEMMD_DISCONNECTED, "shutting down");
    gemmd_call_free(call);
    request_fini(request);
    gemmd_close(connection);
    daemon_stop(&gemmd_daemon);
}

START_TEST(a_drain_refuses_new_work_until_a_second_signal_ends_it)
{
    start(METRICS HANG "drain_timeout = 1h");
    gemmd *connection = connection_open(&gemmd_daemon, TRANSPORT_RINGS), *late;
    struct request request;
    gemmd_call *call = submit(connection, &request, 8);
    kill(gemmd_daemon.pid, SIGTERM);
    daemon_await_log(&gemmd_daemon, "draining");

    assert_http("GET /health", "503", "draining");
    assert_http("GET /metrics", "200", "\ngemmd_draining 1\n");
    assert_fails(gemmd_matmul(connection, &request.problem, 1, NULL), GEMMD_DISCONNECTED,
                 "shutting down");
    gemmd_options options = connection_options(&gemmd_daemon, TRANSPORT_TCP);
    options.timeout_ms = 1000;
    assert_fails(gemmd_connect(&options, &late), GEMMD_DISCONNECTED, "shutting down");

    kill(gemmd_daemon.pid, SIGTERM);
    assert_cut_short(connection, &request, call);
}

START_TEST(a_drain_ends_at_its_timeout)
{
    start(HANG "drain_timeout = 100ms");
    gemmd *connection = connection_open(&gemmd_daemon, TRANSPORT_RINGS);
    struct request request;
    gemmd_call *call = submit(connection, &request, 8);
    kill(gemmd_daemon.pid, SIGTERM);
    assert_cut_short(connection, &request, call);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("operation");
    TCase *cases = private_daemon_cases(suite);
    tcase_add_test(cases, the_page_counts_by_tenant);
    tcase_add_test(cases, the_port_recovers_from_more_connections_than_it_takes);
    tcase_add_loop_test(cases, a_drain_finishes_the_open_requests, 0, TRANSPORT_COUNT);
    tcase_add_test(cases, a_drain_refuses_new_work_until_a_second_signal_ends_it);
    tcase_add_test(cases, a_drain_ends_at_its_timeout);
    return suite;
}
