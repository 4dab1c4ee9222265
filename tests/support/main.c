#include "tests/support/main.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_SKIPPED = 77
};

static bool failed;

void test_skip_program(const char *reason)
{
    puts(reason);
    exit(EXIT_SKIPPED);
}

void test_fail_program(void)
{
    failed = true;
}

int main(void)
{
    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    failed |= srunner_ntests_run(runner) == 0 || srunner_ntests_failed(runner) > 0;
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
