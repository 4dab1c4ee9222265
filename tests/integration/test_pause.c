/* A daemon that does not run for longer than its timeouts. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/raw.h"

enum {
    PAUSE_S = 4,
    SIDE = 2048
};

static struct test_daemon paused;

static void pause_daemon(unsigned seconds)
{
    ck_assert_int_eq(kill(paused.pid, SIGSTOP), 0);
    ck_assert_int_eq(waitpid(paused.pid, NULL, WUNTRACED), paused.pid);
    sleep(seconds);
    ck_assert_int_eq(kill(paused.pid, SIGCONT), 0);
}

/* Returns once the device has it. */
static void start_product(struct raw *raw, int64_t side)
{
    struct raw_product product;
    gemmd *observer = connection_open(&paused, TRANSPORT_RINGS);
    raw_open(raw, &paused, TRANSPORT_RINGS);
    const uint64_t inputs = raw_tensor(raw, side * side), output = raw_tensor(raw, side * side);
    raw_product_init(&product, side, side, side, inputs, output);
    raw_send(raw, &product.request, 1, NULL);
    for (int turn = 0; stats_number(observer, "launches") == 0;)
        ck_assert(test_pause(&turn));
    gemmd_close(observer);
}

START_TEST(a_pause_ends_no_launch_lease_upload_or_drain)
{
    daemon_start(&paused,
                 &(struct daemon_options){.config = "hang_timeout = 3s\nlease_timeout = 3s\n"
                                                    "stall_timeout = 3s\ndrain_timeout = 3s"});
    struct raw busy, remote;
    struct raw_product upload;
    start_product(&busy, SIDE);
    raw_open(&remote, &paused, TRANSPORT_TCP);
    raw_product_init(&upload, 1, 1, 1, 0, raw_tensor(&remote, 1));
    upload.request.input_bytes = sizeof(float);
    raw_send(&remote, &upload.request, 1, NULL);
    Gemmd__Wire__Chunk chunk = GEMMD__WIRE__CHUNK__INIT;
    wire_request rest = raw_request(CHUNK, &chunk);
    rest.id = remote.last_id;
    rest.payload_bytes = sizeof(float);
    assert_outcome(raw_ping(&remote), GEMMD_OK, "");
    kill(paused.pid, SIGTERM);
    daemon_await_log(&paused, "draining");

    pause_daemon(PAUSE_S);
    daemon_await_log(&paused, "did not run for");
    raw_send(&remote, &rest, 1, &(float){1});
    assert_outcome(raw_outcome(&remote), GEMMD_OK, "");
    ck_assert_ptr_null(daemon_find_log(&paused, "hung"));
    raw_close(&busy);
    raw_close(&remote);
    ck_assert_int_eq(daemon_end(&paused, 0), 0);
    daemon_stop(&paused);
}

START_TEST(a_hang_is_still_caught_after_a_pause)
{
    daemon_start(&paused,
                 &(struct daemon_options){.config = "inject_fault = hang\nhang_timeout = 3s"});
    struct raw busy;
    start_product(&busy, 1);
    pause_daemon(1);
    assert_outcome(raw_outcome(&busy), GEMMD_DEVICE_LOST, "hung");
    raw_close(&busy);
    ck_assert_int_eq(daemon_end(&paused, 0), 1);
    daemon_stop(&paused);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("pause");
    TCase *cases = private_daemon_cases(suite);
    tcase_add_test(cases, a_pause_ends_no_launch_lease_upload_or_drain);
    tcase_add_test(cases, a_hang_is_still_caught_after_a_pause);
    return suite;
}
