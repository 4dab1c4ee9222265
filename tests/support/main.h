/* Every test program defines test_suite and shares one main. */
#ifndef TESTS_SUPPORT_MAIN_H
#define TESTS_SUPPORT_MAIN_H

#include <check.h>

Suite *test_suite(void);

#endif
