#include <string.h>

#include "proto/base/name.h"
#include "tests/support/main.h"

static const struct {
    const char *text, *tenant, *set;
} good[] = {{"fc1", "", "fc1"},
            {"uid-7/..", "uid-7", ".."},
            {"a/poids \xc3\xa9 \"1\"", "a", "poids \xc3\xa9 \"1\""}};

static const char *const bad[] = {
    "",     "/x",      "a/",       "a/b/c",        "a:b",          "../x",         "a b/x",
    "x\ny", "\x1b[2J", "\xc0\xaf", "\xed\xa0\x80", "\xe2\x80\xae", "cut \xe2\x82", "\xc2\x9b"};

START_TEST(a_name_splits_at_its_slash)
{
    struct set_name name;
    struct error error;
    ck_assert_int_eq(name_parse_set(good[_i].text, strlen(good[_i].text), &name, &error),
                     STATUS_OK);
    ck_assert_str_eq(name.tenant, good[_i].tenant);
    ck_assert_str_eq(name.set, good[_i].set);
}
END_TEST

START_TEST(a_bad_name_is_refused_in_plain_text)
{
    struct set_name name;
    struct error error;
    ck_assert_int_eq(name_parse_set(bad[_i], strlen(bad[_i]), &name, &error), STATUS_INVALID);
    for (const char *c = error.message; *c; c++)
        ck_assert(*c >= ' ' && *c <= '~');
}
END_TEST

START_TEST(neither_a_nul_nor_a_long_name_is_cut_short)
{
    struct set_name name;
    struct error error;
    char text[LIMIT_SET_NAME_BYTES + 1];
    memset(text, 'x', sizeof text);
    ck_assert_int_eq(name_parse_set(text, sizeof text - 1, &name, &error), STATUS_OK);
    ck_assert_int_eq(name_parse_set(text, sizeof text, &name, &error), STATUS_INVALID);
    ck_assert_int_eq(name_parse_set("a\0b", 3, &name, &error), STATUS_INVALID);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("name");
    TCase *cases = tcase_create("name");
    tcase_add_loop_test(cases, a_name_splits_at_its_slash, 0, sizeof good / sizeof *good);
    tcase_add_loop_test(cases, a_bad_name_is_refused_in_plain_text, 0, sizeof bad / sizeof *bad);
    tcase_add_test(cases, neither_a_nul_nor_a_long_name_is_cut_short);
    suite_add_tcase(suite, cases);
    return suite;
}
