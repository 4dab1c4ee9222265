#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/system/log.h"
#include "daemon/system/throttle.h"
#include "tests/support/main.h"

static int real_stderr;

static void capture(void)
{
    const int file = memfd_create("log", 0);
    real_stderr = dup(STDERR_FILENO);
    ck_assert(file >= 0 && real_stderr >= 0 && dup2(file, STDERR_FILENO) >= 0);
    close(file);
}

static const char *captured(void)
{
    static char text[8192];
    const ssize_t length = pread(STDERR_FILENO, text, sizeof text - 1, 0);
    dup2(real_stderr, STDERR_FILENO);
    ck_assert_int_ge(length, 0);
    text[length] = '\0';
    return text;
}

START_TEST(arguments_cannot_forge_a_line_or_move_a_terminal)
{
    log_warning("set %s", "é\ngemmd: ready\x1b[2J\xff\xc2\x9b%s");
    ck_assert_str_eq(captured(),
                     "gemmd: warning: set é\\x0agemmd: ready\\x1b[2J\\xff\\xc2\\x9b%s\n");
}

START_TEST(a_long_line_is_cut_and_stays_one_line)
{
    char text[5000] = {0};
    memset(text, '\n', sizeof text - 1);
    log_warning("%s", text);
    const char *line = captured();
    ck_assert_uint_le(strlen(line), 4096);
    ck_assert_str_eq(strchr(line, '\n') - 4, "\\x0a\n");
}

START_TEST(the_level_drops_what_is_less_urgent)
{
    log_debug("a");
    log_info("b");
    log_set_level(LOG_LEVEL_ERROR);
    log_warning("c");
    log_error("d");
    ck_assert_str_eq(captured(), "gemmd: b\ngemmd: error: d\n");
}

START_TEST(only_the_journal_gets_priorities)
{
    struct stat file;
    char stream[48];
    ck_assert_int_eq(fstat(STDERR_FILENO, &file), 0);
    snprintf(stream, sizeof stream, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    setenv("JOURNAL_STREAM", stream, 1);
    log_error("a");
    log_info("b");
    setenv("JOURNAL_STREAM", "0:0", 1);
    log_info("c");
    ck_assert_str_eq(captured(), "<3>a\n<6>b\ngemmd: c\n");
}

START_TEST(a_throttle_passes_a_burst_and_then_says_what_it_left_out)
{
    const uint64_t second_ns = 1000000000;
    struct throttle throttle = {0};
    int passed = 0;
    for (int i = 0; i < 100; i++)
        passed += throttle_pass(&throttle, 3, 5 * second_ns);
    for (int i = 0; i < 100; i++)
        passed += throttle_pass(&throttle, 3, 6 * second_ns);
    ck_assert_str_eq(captured(),
                     "gemmd: warning: such lines come too fast, so only one a second is logged\n"
                     "gemmd: warning: left out 97 lines like the next\n");
    ck_assert_int_eq(passed, 4);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("log");
    TCase *cases = tcase_create("log");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, capture, NULL);
    tcase_add_test(cases, arguments_cannot_forge_a_line_or_move_a_terminal);
    tcase_add_test(cases, a_long_line_is_cut_and_stays_one_line);
    tcase_add_test(cases, the_level_drops_what_is_less_urgent);
    tcase_add_test(cases, only_the_journal_gets_priorities);
    tcase_add_test(cases, a_throttle_passes_a_burst_and_then_says_what_it_left_out);
    suite_add_tcase(suite, cases);
    return suite;
}
