#include <errno.h>
#include <math.h>

#include "proto/base/numeral.h"
#include "tests/support/main.h"

START_TEST(a_whole_number_is_digits_alone)
{
    uint64_t value;
    ck_assert_str_eq(numeral_whole("0660 ", 8, &value), " ");
    ck_assert_uint_eq(value, 0660);
    ck_assert(numeral_is_all(numeral_whole("18446744073709551615", 10, &value)));
    ck_assert_uint_eq(value, UINT64_MAX);
    ck_assert(!numeral_whole("18446744073709551616", 10, &value) && errno == ERANGE);
    static const char *const bad[] = {"", "-1", "+1", " 1", "8"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        ck_assert(!numeral_whole(bad[i], 8, &value) && errno == EINVAL);
}

static const struct {
    const char *text;
    uint64_t factor, value;
} scaled[] = {
    {"1.001", 1000, 1001},
    {".5", 1000, 500},
    {"5.", 1000, 5000},
    {"0.99999999999999999999999", 1000, 999},
    {"16777215.9999999999999999999", UINT64_C(1) << 40, UINT64_MAX},
};

START_TEST(a_scaled_number_is_rounded_down_exactly)
{
    uint64_t value;
    ck_assert(numeral_is_all(numeral_scaled(scaled[_i].text, scaled[_i].factor, &value)));
    ck_assert_uint_eq(value, scaled[_i].value);
}

START_TEST(a_scaled_number_needs_a_digit_and_room)
{
    uint64_t value;
    ck_assert(!numeral_scaled(".", 1000, &value) && errno == EINVAL);
    ck_assert(!numeral_scaled("16777216", UINT64_C(1) << 40, &value) && errno == ERANGE);
    ck_assert(!numeral_scaled("18446744073709551.616", 1000, &value) && errno == ERANGE);
    ck_assert_str_eq(numeral_scaled("1e3", 1000, &value), "e3");
}

START_TEST(a_real_may_vanish_but_not_overflow)
{
    double value;
    ck_assert_str_eq(numeral_real("-2.5e1,5", &value), ",5");
    ck_assert(value == -25);
    ck_assert(numeral_is_all(numeral_real("inf", &value)) && isinf(value));
    ck_assert(numeral_is_all(numeral_real("1e-999", &value)) && value == 0);
    ck_assert(!numeral_real("1e999", &value) && errno == ERANGE);
    ck_assert(!numeral_real("e", &value) && errno == EINVAL);
}

Suite *test_suite(void)
{
    TCase *cases = tcase_create("numeral");
    tcase_add_test(cases, a_whole_number_is_digits_alone);
    tcase_add_loop_test(cases, a_scaled_number_is_rounded_down_exactly, 0,
                        sizeof scaled / sizeof *scaled);
    tcase_add_test(cases, a_scaled_number_needs_a_digit_and_room);
    tcase_add_test(cases, a_real_may_vanish_but_not_overflow);
    Suite *suite = suite_create("numeral");
    suite_add_tcase(suite, cases);
    return suite;
}
