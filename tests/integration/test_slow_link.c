/* A drain, with a client on a slow link. A raw client stands for one, by taking its time. */
#include <signal.h>

#include "tests/support/raw.h"

static struct test_daemon gemmd_daemon;
static struct raw raw;

START_TEST(a_drain_lasts_until_the_output_is_acknowledged)
{
    daemon_start(&gemmd_daemon,
                 &(struct daemon_options){.config = "drain_timeout = 1h\nlease_timeout = 1h",
                                          .device = "cpu"});
    raw_open(&raw, &gemmd_daemon, TRANSPORT_TCP);
    assert_outcome(raw_call(&raw, raw_read(raw_tensor(&raw, 4), 0, 16), NULL), GEMMD_OK, "");
    kill(gemmd_daemon.pid, SIGTERM);
    daemon_await_log(&gemmd_daemon, "draining");
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(raw_reply(&raw)->body_case, GEMMD__WIRE__REPLY__BODY_PROBE);

    raw_send(&raw, NULL, 0, NULL);
    assert_outcome(raw_outcome(&raw), GEMMD_DISCONNECTED, "shutting down");
    ck_assert_int_eq(daemon_end(&gemmd_daemon, 0), 0);
    raw_close(&raw);
    daemon_stop(&gemmd_daemon);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("slow link");
    TCase *cases = private_daemon_cases(suite);
    tcase_add_test(cases, a_drain_lasts_until_the_output_is_acknowledged);
    return suite;
}
