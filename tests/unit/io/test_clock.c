#include "daemon/io/clock.h"
#include "tests/support/main.h"

#define MS UINT64_C(1000000)
#define START (5000 * MS)
#define HOUR (3600000 * MS)

START_TEST(a_pause_between_readings_is_left_out_but_for_a_little)
{
    struct clock clock = {0};
    ck_assert_uint_eq(clock_read(&clock, START), START);
    ck_assert_uint_eq(clock_read(&clock, START + 20 * MS), START + 20 * MS);
    const uint64_t now_ns = clock_read(&clock, START + HOUR);
    ck_assert(now_ns > START + 20 * MS && now_ns < START + 100 * MS);
    ck_assert_uint_eq(now_ns + clock.paused_ns, START + HOUR);
}

START_TEST(a_long_wait_counts_in_full_and_a_pause_within_it_does_not)
{
    struct clock clock = {0};
    uint64_t real_ns = START, sleep_ns;
    for (int i = 0; (sleep_ns = clock_sleep(&clock, real_ns, START + 30000 * MS)); i++)
        clock_wake(&clock, real_ns += sleep_ns + (i == 3 ? HOUR : 0));
    ck_assert_uint_le(real_ns, START + HOUR + 30000 * MS);
    ck_assert_uint_ge(real_ns, START + HOUR + 29900 * MS);
}

START_TEST(idleness_is_no_pause)
{
    struct clock clock = {0};
    ck_assert_uint_eq(clock_sleep(&clock, START, UINT64_MAX), UINT64_MAX);
    clock_wake(&clock, START + HOUR);
    ck_assert_uint_eq(clock.paused_ns, 0);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("clock");
    TCase *cases = tcase_create("clock");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, a_pause_between_readings_is_left_out_but_for_a_little);
    tcase_add_test(cases, a_long_wait_counts_in_full_and_a_pause_within_it_does_not);
    tcase_add_test(cases, idleness_is_no_pause);
    suite_add_tcase(suite, cases);
    return suite;
}
