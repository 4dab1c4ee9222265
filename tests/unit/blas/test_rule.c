#include "client/blas/rule.h"
#include "tests/support/main.h"

static struct gemm product(int64_t m, int64_t n, int64_t k)
{
    return (struct gemm){.element_bytes = sizeof(double), .m = m, .n = n, .k = k, .alpha = 1};
}

START_TEST(small_and_thin_products_are_no_candidates)
{
    struct gemm small = product(64, 64, 64), thin = product(4, 8192, 8192);
    struct gemm large = product(8192, 8192, 8192);
    ck_assert(!rule_is_candidate(&small));
    ck_assert(!rule_is_candidate(&thin));
    ck_assert(rule_is_candidate(&large));
    large.alpha = 0;
    ck_assert(!rule_is_candidate(&large));
}
END_TEST

START_TEST(more_processors_keep_more_work)
{
    struct rule few = rule_initial(1), many = rule_initial(16);
    struct gemm medium = product(1024, 1024, 1024), large = product(8192, 8192, 8192);
    ck_assert(rule_prefers_daemon(&few, &medium));
    ck_assert(!rule_prefers_daemon(&many, &medium));
    ck_assert(rule_prefers_daemon(&many, &large));
}
END_TEST

START_TEST(a_slow_local_blas_is_noticed)
{
    struct rule rule = rule_initial(16);
    struct gemm medium = product(1024, 1024, 1024);
    for (int call = 0; call < 4; call++)
        rule_record_local(&rule, &medium, 1.0);
    ck_assert(rule_prefers_daemon(&rule, &medium));
}
END_TEST

START_TEST(a_slow_daemon_is_avoided_and_later_tried_again)
{
    struct rule rule = rule_initial(16);
    struct gemm large = product(8192, 8192, 8192);
    rule_record_daemon(&rule, &large, 20.0);
    rule_record_daemon(&rule, &large, 20.0);
    int local_calls = 0;
    for (; local_calls < 1000 && !rule_prefers_daemon(&rule, &large); local_calls++)
        rule_record_local(&rule, &large, 2.0);
    ck_assert_int_gt(local_calls, 20);
    ck_assert_int_lt(local_calls, 1000);
}
END_TEST

START_TEST(the_first_call_of_a_size_is_not_held_against_the_daemon)
{
    struct rule rule = rule_initial(16);
    struct gemm medium = product(2048, 2048, 2048), large = product(4096, 4096, 4096);
    rule_record_daemon(&rule, &medium, 0.15);
    ck_assert(rule_prefers_daemon(&rule, &medium));
    rule_record_daemon(&rule, &large, 0.48);
    ck_assert(rule_prefers_daemon(&rule, &large));
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("rule");
    tcase_add_test(cases, small_and_thin_products_are_no_candidates);
    tcase_add_test(cases, more_processors_keep_more_work);
    tcase_add_test(cases, a_slow_local_blas_is_noticed);
    tcase_add_test(cases, a_slow_daemon_is_avoided_and_later_tried_again);
    tcase_add_test(cases, the_first_call_of_a_size_is_not_held_against_the_daemon);
    Suite *suite = suite_create("blas rule");
    suite_add_tcase(suite, cases);
    return suite;
}
