/* Every test program defines test_suite and shares one main. */
#ifndef TESTS_SUPPORT_MAIN_H
#define TESTS_SUPPORT_MAIN_H

#include <check.h>

Suite *test_suite(void);

/* For test_suite to call when this host cannot run the tests. */
_Noreturn void test_skip_program(const char *reason);

/* Makes the program fail, from outside any test. */
void test_fail_program(void);

/* ck_assert_msg for long loops: Check writes to a file for each assertion that passes. */
#define require(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg(__VA_ARGS__);                                                             \
    } while (0)

#endif
