#include <pthread.h>
#include <stdatomic.h>

#include "daemon/device/launcher.h"
#include "tests/support/main.h"

enum {
    LAUNCHES = 3000
};

static const uint64_t lingers_ns[] = {0, 20000, 100000000};

static struct launch launches[LAUNCHES];
static pthread_t caller;
static _Atomic size_t started;
static size_t started_elsewhere, failing;

static enum status start(void *context, enum lane lane, const struct launch *launch,
                         struct error *error)
{
    const size_t index = (size_t)(launch - launches);
    (void)context;
    require(index == started && lane == index % LANE_COUNT, "launch %zu is out of order", index);
    started_elsewhere += !pthread_equal(caller, pthread_self());
    started++;
    return index == failing ? failure(error, STATUS_DEVICE_LOST, "broken") : STATUS_OK;
}

static struct launcher *submit_all(uint64_t linger_ns)
{
    caller = pthread_self();
    struct launcher *launcher = launcher_create(start, NULL, linger_ns);
    ck_assert_ptr_nonnull(launcher);
    for (size_t i = 0; i < LAUNCHES; i++) {
        if (i % (size_t)(LANE_COUNT * LANE_DEPTH) == 0)
            launcher_settle(launcher);
        launcher_submit(launcher, i % LANE_COUNT, &launches[i]);
    }
    launcher_settle(launcher);
    return launcher;
}

START_TEST(each_batch_starts_once_and_in_order_on_either_thread)
{
    failing = LAUNCHES;
    struct launcher *launcher = submit_all(lingers_ns[_i]);
    ck_assert_uint_eq(started, LAUNCHES);
    ck_assert_ptr_null(launcher_failure(launcher));
    if (_i != 1)
        ck_assert_int_eq(started_elsewhere > 0, lingers_ns[_i] > 0);
    launcher_destroy(launcher);
}
END_TEST

START_TEST(nothing_starts_after_a_failure)
{
    failing = 100;
    struct launcher *launcher = submit_all(lingers_ns[_i]);
    ck_assert_uint_eq(started, failing + 1);
    ck_assert_str_eq(launcher_failure(launcher)->message, "broken");
    launcher_destroy(launcher);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("launcher");
    TCase *cases = tcase_create("launcher");
    tcase_set_timeout(cases, 120);
    tcase_add_loop_test(cases, each_batch_starts_once_and_in_order_on_either_thread, 0, 3);
    tcase_add_loop_test(cases, nothing_starts_after_a_failure, 0, 3);
    suite_add_tcase(suite, cases);
    return suite;
}
