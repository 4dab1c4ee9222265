/* A bad problem gets an error with its values, fails alone, and leaves the session working. */
#include "tests/support/placement.h"

enum {
    M = 5,
    N = 24,
    K = 40,
    GROUPS = 3
};

static gemmd *connection;
static enum place place;
static struct request good, subject;
static gemmd_problem bad; /* The subject's problem, which each check spoils in one way. */

static void choose_subject(enum element type, enum ragged ragged)
{
    struct recipe recipe = recipe_plain(type, M, N, K);
    recipe.ragged = ragged;
    recipe.groups = ragged ? GROUPS : 0;
    recipe.beta = 1;
    recipe.bias = VECTOR_FULL;
    recipe.scale_a = recipe.scale_b = type == ELEMENT_INT8 ? VECTOR_NONE : VECTOR_FULL;
    recipe_set_places(&recipe, place);
    request_fini(&subject);
    request_init(&subject, connection, &recipe);
    request_run(&subject);
    bad = subject.problem;
}

static void begin(int index)
{
    connection = connection_open(&shared_daemon, index / PLACE_COUNT);
    place = index % PLACE_COUNT;
    const struct recipe recipe = recipe_plain(ELEMENT_F16, 3, 9, 17);
    request_init(&good, connection, &recipe);
    choose_subject(ELEMENT_BF16, RAGGED_NONE);
}

static void teardown(void)
{
    request_fini(&good);
    request_fini(&subject);
    gemmd_close(connection);
}

static void expect_at(int line, gemmd_status status, const char *text)
{
    gemmd_call *call;
    request_reset(&good);
    assert_ok(gemmd_matmul(connection, (gemmd_problem[]){bad, good.problem}, 2, &call));
    assert_status_at(__FILE__, line, gemmd_call_wait(call, -1), status, text);
    assert_ok(gemmd_call_status(call, 1));
    gemmd_call_free(call);
    request_check(&good);
    bad = subject.problem;
}

#define after(change, status, text) ((change), expect_at(__LINE__, status, text))

START_TEST(shapes_must_agree)
{
    begin(_i);
    after(bad.b.rows = K - 1, GEMMD_INVALID, "39x24");
    after(bad.b = gemmd_transpose(bad.b), GEMMD_INVALID, "transpose");
    after(bad.d.rows = M - 1, GEMMD_INVALID, "4x24");
    after(bad.d.cols = N - 1, GEMMD_INVALID, "5x23");
    after(bad.c.cols = N - 1, GEMMD_INVALID, "5x23");
    after(bad.bias.cols = N - 1, GEMMD_INVALID, "23");
    after(bad.scale_a.rows = M - 1, GEMMD_INVALID, "4");
    after(bad.scale_b.cols = N - 1, GEMMD_INVALID, "23");
    after(bad.a.groups = 2, GEMMD_INVALID, "2");
}

START_TEST(needed_operands_must_be_there)
{
    begin(_i);
    after(bad.a = (gemmd_view){0}, GEMMD_INVALID, "A");
    after(bad.b = (gemmd_view){0}, GEMMD_INVALID, "B");
    after(bad.c = (gemmd_view){0}, GEMMD_INVALID, "C");
    after(bad.d = (gemmd_view){0}, GEMMD_INVALID, "D");
    after(bad.a = gemmd_matrix(GEMMD_BF16, M, K, NULL), GEMMD_INVALID, "A");
    after(bad.ragged = GEMMD_RAGGED_M, GEMMD_INVALID, "sizes");
    after(bad.sizes = gemmd_matrix(GEMMD_INT32, 1, 1, &(int32_t){M}), GEMMD_INVALID, "sizes");
}

START_TEST(types_must_fit_the_table)
{
    begin(_i);
    static double room[K * N];
    after(bad.b = gemmd_matrix(GEMMD_F16, K, N, room), GEMMD_INVALID, "f16");
    after(bad.c = bad.d = gemmd_matrix(GEMMD_F16, M, N, room), GEMMD_INVALID, "f16");
    after(bad.c = gemmd_matrix(GEMMD_F32, M, N, room), GEMMD_INVALID, "f32");
    after(bad.bias = gemmd_matrix(GEMMD_F64, 1, N, room), GEMMD_INVALID, "f64");
    after(bad.scale_a = gemmd_matrix(GEMMD_BF16, M, 1, room), GEMMD_INVALID, "f32");
    bad.a = gemmd_matrix(GEMMD_INT16, M, K, room);
    after(bad.b = gemmd_matrix(GEMMD_INT16, K, N, room), GEMMD_UNSUPPORTED, "int16");

    choose_subject(ELEMENT_INT8, RAGGED_NONE);
    after(bad.alpha = 2, GEMMD_INVALID, "alpha");
    after(bad.beta = 0.5, GEMMD_INVALID, "beta");
    after(bad.activation = GEMMD_GELU, GEMMD_INVALID, "int32");
    after(bad.scale_a = gemmd_matrix(GEMMD_F32, 1, 1, room), GEMMD_INVALID, "int32");
}

START_TEST(unknown_values_are_unsupported)
{
    begin(_i);
    after(bad.a.type = 999, GEMMD_UNSUPPORTED, "999");
    after(bad.d.type = -1, GEMMD_UNSUPPORTED, "type");
    after(bad.activation = 77, GEMMD_UNSUPPORTED, "77");
    after(bad.ragged = 77, GEMMD_UNSUPPORTED, "77");
    after(bad.priority = 77, GEMMD_UNSUPPORTED, "77");
    after(bad.flags = 1 << 20, GEMMD_UNSUPPORTED, "flag");
    after(bad.b.reserved = 1, GEMMD_UNSUPPORTED, "reserved");
}

START_TEST(nothing_wraps)
{
    begin(_i);
    after(bad.a.rows = bad.c.rows = bad.d.rows = INT64_C(1) << 31, GEMMD_INVALID, "2147483648");
    after(bad.a.cols = bad.b.rows = INT64_MIN, GEMMD_INVALID, "9223372036854775808");
    after(bad.b.cols = -1, GEMMD_INVALID, "-1");
    after(bad.a.row_stride = INT64_MAX, GEMMD_INVALID, "9223372036854775807");
    after(bad.d.col_stride = INT64_MIN, GEMMD_INVALID, "9223372036854775808");
    after(bad.a.offset = INT64_MAX, GEMMD_INVALID, "9223372036854775807");
    after(bad.d.offset = INT64_MIN, GEMMD_INVALID, "9223372036854775808");
}

START_TEST(d_may_overlap_nothing_but_an_equal_c)
{
    begin(_i);
    after(bad.d.row_stride = 0, GEMMD_INVALID, "overlap");
    after(bad.d.row_stride = N - 1, GEMMD_INVALID, "overlap");
    after((bad.c = bad.d, bad.c.offset++), GEMMD_INVALID, "overlap");
    after((bad.a = bad.d, bad.b.rows = N), GEMMD_INVALID, "overlap");
    after(bad.bias = view_window(bad.d, M - 1, 0, 1, N), GEMMD_INVALID, "overlap");
}

START_TEST(ragged_operands_must_match_the_groups)
{
    begin(_i);
    choose_subject(ELEMENT_BF16, RAGGED_M);
    gemmd_view list[GROUPS] = {bad.b, bad.b, bad.b};
    for (int group = 0; group < GROUPS; group++)
        list[group].groups = list[group].group_stride = 0;
    after(bad.b.groups = GROUPS - 1, GEMMD_INVALID, "2");
    after(bad.bias.groups = GROUPS - 1, GEMMD_INVALID, "2");
    after(bad.sizes = gemmd_matrix(GEMMD_F32, 1, GROUPS, (float[GROUPS]){0}), GEMMD_INVALID, "f32");
    after((bad.b_list = list, bad.b_count = GROUPS), GEMMD_INVALID, "b_list");
    after((bad.b = (gemmd_view){0}, bad.b_list = list, bad.b_count = 2), GEMMD_INVALID, "2");
    list[1].cols--;
    after((bad.b = (gemmd_view){0}, bad.b_list = list, bad.b_count = 3), GEMMD_INVALID, "23");

    static const int32_t too_many[8193];
    bad.b.groups = 8193, bad.b.group_stride = 0;
    after(bad.sizes = gemmd_matrix(GEMMD_INT32, 1, 8193, too_many), GEMMD_INVALID, "8192");

    choose_subject(ELEMENT_BF16, RAGGED_K);
    after(bad.c.groups = bad.d.groups = GROUPS - 1, GEMMD_INVALID, "2");
    after(bad.d.group_stride = 0, GEMMD_INVALID, "overlap");
}

START_TEST(a_view_must_lie_in_a_tensor_of_this_session)
{
    begin(_i * PLACE_COUNT + PLACE_SET);
    after(bad.a.offset = -1, GEMMD_INVALID, "A");
    after(bad.b.row_stride *= 2, GEMMD_INVALID, "B");
    after(bad.d.offset += 1000, GEMMD_INVALID, "D");
    after(bad.d = bad.c, GEMMD_DENIED, "set");

    gemmd *other = connection_open(&shared_daemon, _i);
    const gemmd_tensor freed = tensor_of_zeros(connection, GEMMD_BF16, 64, 64);
    assert_ok(gemmd_tensor_close(connection, freed));
    after(bad.a.tensor = freed, GEMMD_INVALID, "not an open");
    after(bad.a.tensor = tensor_of_zeros(other, GEMMD_BF16, 64, 64), GEMMD_INVALID, "not an open");
    after(bad.a.tensor = UINT64_MAX, GEMMD_INVALID, "not an open");
    gemmd_close(other);
}

Suite *test_suite(void)
{
    const TTest *everywhere[] = {
        shapes_must_agree,
        needed_operands_must_be_there,
        types_must_fit_the_table,
        unknown_values_are_unsupported,
        nothing_wraps,
        d_may_overlap_nothing_but_an_equal_c,
        ragged_operands_must_match_the_groups,
    };
    Suite *suite = suite_create("validation");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_checked_fixture(cases, NULL, teardown);
    for (size_t i = 0; i < sizeof everywhere / sizeof everywhere[0]; i++)
        tcase_add_loop_test(cases, everywhere[i], 0, TRANSPORT_COUNT * PLACE_COUNT);
    tcase_add_loop_test(cases, a_view_must_lie_in_a_tensor_of_this_session, 0, TRANSPORT_COUNT);
    return suite;
}
