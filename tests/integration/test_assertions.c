/* The harness's own assertions fail when they should. Check ends a case that fails with status 1.
 */
#include "tests/support/raw.h"

static gemmd_status connect_to_nonsense(void)
{
    gemmd_options options = GEMMD_OPTIONS_INIT;
    options.endpoint = "nonsense";
    gemmd *connection;
    return gemmd_connect(&options, &connection);
}

static const struct outcome refusal = {.status = GEMMD_INVALID, .message = "it is nonsense"};
static const char *const wrong_texts[] = {"", "another cause"};

START_TEST(the_right_text_passes)
{
    assert_fails(connect_to_nonsense(), GEMMD_INVALID, "nonsense");
    assert_outcome(refusal, GEMMD_INVALID, "nonsense");
}

START_TEST(a_call_fails_with_an_empty_or_wrong_text)
{
    assert_fails(connect_to_nonsense(), GEMMD_INVALID, wrong_texts[_i]);
}

START_TEST(an_outcome_fails_with_an_empty_or_wrong_text)
{
    assert_outcome(refusal, GEMMD_INVALID, wrong_texts[_i]);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("assertions");
    TCase *cases = tcase_create("texts");
    tcase_add_test(cases, the_right_text_passes);
    tcase_add_loop_exit_test(cases, a_call_fails_with_an_empty_or_wrong_text, 1, 0, 2);
    tcase_add_loop_exit_test(cases, an_outcome_fails_with_an_empty_or_wrong_text, 1, 0, 2);
    suite_add_tcase(suite, cases);
    return suite;
}
