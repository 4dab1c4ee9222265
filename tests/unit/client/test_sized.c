/* Release 0.1's structs, given to a library whose own have grown. */
#include <string.h>

#include "client/lib/api/sized.h"
#include "tests/integration/release-0.1/gemmd.h"
#include "tests/support/main.h"

struct grown_array {
    gemmd_array first;
    uint64_t later[2];
};

static const struct sized grown = {"gemmd_array", sizeof(gemmd_array), sizeof(struct grown_array)};
static struct error error;

START_TEST(the_least_sizes_are_those_of_the_first_release)
{
    ck_assert_uint_eq(sized_options.first_bytes, sizeof(gemmd_options));
    ck_assert_uint_eq(sized_info.first_bytes, sizeof(gemmd_info));
    ck_assert_uint_eq(sized_array.first_bytes, sizeof(gemmd_array));
    ck_assert_uint_eq(sized_set_info.first_bytes, sizeof(gemmd_set_info));
    ck_assert_uint_eq(sized_problem.first_bytes, sizeof(gemmd_problem));
}
END_TEST

START_TEST(an_earlier_struct_is_read_with_zeros_for_what_it_lacks)
{
    gemmd_array arrays[] = {GEMMD_ARRAY_INIT, GEMMD_ARRAY_INIT};
    for (int i = 0; i < 2; i++) {
        struct grown_array spare;
        memset(&spare, 0xff, sizeof spare);
        arrays[i].data = &arrays[i];
        ck_assert_int_eq(sized_check_element(&grown, arrays, i, &error), STATUS_OK);
        const struct grown_array *read = sized_read(&grown, arrays, i, &spare);
        ck_assert(read->first.data == &arrays[i] && read->later[0] == 0 && read->later[1] == 0);
    }
}
END_TEST

START_TEST(an_earlier_struct_is_filled_no_further_than_its_size)
{
    struct grown_array given = {GEMMD_ARRAY_INIT, {7, 7}};
    const struct grown_array known = {{.size = sizeof known, .data = &given}, {1, 2}};
    sized_fill(&grown, &given, &known);
    ck_assert(given.first.size == sizeof(gemmd_array) && given.first.data == &given);
    ck_assert(given.later[0] == 7 && given.later[1] == 7);
}
END_TEST

START_TEST(a_size_that_no_release_had_is_refused)
{
    gemmd_array arrays[] = {GEMMD_ARRAY_INIT, GEMMD_ARRAY_INIT};
    arrays[1].size = sizeof(struct grown_array);
    ck_assert_int_eq(sized_check_element(&grown, arrays, 1, &error), STATUS_INVALID);
    arrays[0].size -= sizeof(size_t);
    ck_assert_int_eq(sized_check(&grown, arrays, &error), STATUS_INVALID);
    ck_assert_ptr_nonnull(strstr(error.message, "a gemmd_array has the size 32"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sized structs");
    TCase *cases = tcase_create("sized structs");
    tcase_add_test(cases, the_least_sizes_are_those_of_the_first_release);
    tcase_add_test(cases, an_earlier_struct_is_read_with_zeros_for_what_it_lacks);
    tcase_add_test(cases, an_earlier_struct_is_filled_no_further_than_its_size);
    tcase_add_test(cases, a_size_that_no_release_had_is_refused);
    suite_add_tcase(suite, cases);
    return suite;
}
