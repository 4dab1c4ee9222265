/* What the log tells an operator of clients. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/raw.h"

static struct test_daemon logged;
static struct raw raw;

static void start(const char *config, enum transport transport)
{
    daemon_start(&logged, &(struct daemon_options){.config = config});
    raw_open(&raw, &logged, transport);
}

static void stop(void)
{
    raw_close(&raw);
    daemon_stop(&logged);
}

static void await_line(const char *beginning, const char *text)
{
    const char *rest = daemon_await_log(&logged, beginning);
    ck_assert_msg(strstr(rest, text), "it logged: %s%s", beginning, rest);
}

START_TEST(a_lease_that_runs_out_is_logged)
{
    start("lease_timeout = 100ms", TRANSPORT_TCP);
    await_line("warning: session 1 of tenant anonymous (127.0.0.1) was ended", "lease");
}

START_TEST(a_stall_is_logged_with_the_process)
{
    char expected[64];
    struct raw_product upload;
    start("stall_timeout = 100ms", TRANSPORT_RINGS);
    raw_product_init(&upload, 1, 1, 1, 0, 0);
    upload.request.input_bytes = sizeof(float);
    raw_send(&raw, &upload.request, 1, NULL);
    snprintf(expected, sizeof expected, "(pid %d) was ended", (int)getpid());
    await_line(expected, "stood still");
}

START_TEST(a_breach_and_a_refusal_are_logged)
{
    struct raw second;
    start("max_sessions = 1", _i);
    raw_connect(&second, &logged, _i);
    assert_outcome(raw_greet(&second), GEMMD_QUOTA, "limit");
    raw_close(&second);
    await_line("warning: refused a client", "limit of 1 sessions");
    raw_send_bytes(&raw, "\xff", 1, NULL, 0);
    await_line("was ended", "cannot be decoded");
}

START_TEST(only_debug_tells_of_a_session_that_goes_its_own_way)
{
    static const char *const lines[] = {"opened", "had a request fail", "has left"};
    start(_i ? "log_level = debug" : "", TRANSPORT_RINGS);
    ck_assert_int_gt(raw_call(&raw, raw_read(12345, 0, 4), NULL).status, GEMMD_OK);
    raw_close(&raw);
    gemmd *observer = connection_open(&logged, TRANSPORT_RINGS);
    stats_await(observer, "sessions", 1);
    gemmd_close(observer);
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        ck_assert_int_eq(daemon_find_log(&logged, lines[i]) != NULL, _i);
    raw_open(&raw, &logged, TRANSPORT_RINGS);
}

START_TEST(a_flood_of_failures_is_cut_short_and_hides_no_ending)
{
    enum {
        FAILURES = 1000
    };
    Gemmd__Wire__RegionCreate create = GEMMD__WIRE__REGION_CREATE__INIT;
    create.size_bytes = 1;
    start("[defaults]\nmax_region_bytes = 0", TRANSPORT_RINGS);
    for (int i = 0; i < FAILURES; i++)
        assert_outcome(raw_call(&raw, raw_request(REGION_CREATE, &create), NULL), GEMMD_QUOTA,
                       "regions");
    raw_send_bytes(&raw, "\xff", 1, NULL, 0);
    await_line("had a request fail", "quota on regions");
    int lines = 0;
    while (!strstr(daemon_await_log(&logged, "session 1 "), "was ended"))
        lines++;
    ck_assert_int_lt(lines, FAILURES / 4);
    ck_assert_ptr_nonnull(daemon_find_log(&logged, "too fast"));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("logging");
    TCase *cases = private_daemon_cases(suite);
    tcase_add_checked_fixture(cases, NULL, stop);
    tcase_add_test(cases, a_lease_that_runs_out_is_logged);
    tcase_add_test(cases, a_stall_is_logged_with_the_process);
    tcase_add_loop_test(cases, a_breach_and_a_refusal_are_logged, 0, TRANSPORT_COUNT);
    tcase_add_loop_test(cases, only_debug_tells_of_a_session_that_goes_its_own_way, 0, 2);
    tcase_add_test(cases, a_flood_of_failures_is_cut_short_and_hides_no_ending);
    return suite;
}
