/* Expected versions, and arrays that name a file, through the C API. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/connection.h"

static const int32_t values[] = {1, 2, 3};
static const int64_t length = 3;
static const gemmd_array row = {
    .size = sizeof row, .type = GEMMD_INT32, .rank = 1, .shape = &length, .data = values};

static gemmd_set_info info_of(gemmd *connection, gemmd_set set)
{
    gemmd_set_info info = GEMMD_SET_INFO_INIT;
    assert_ok(gemmd_set_describe(connection, set, &info));
    return info;
}

START_TEST(a_set_is_replaced_only_at_the_version_given)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    gemmd_set set;
    assert_ok(gemmd_set_put(connection, "s", &row, 1, 0, &set, NULL));
    const gemmd_set_info first = info_of(connection, set);
    assert_ok(gemmd_set_append(connection, "s", first.version, &row, 1, 0, &set, NULL));
    const gemmd_set_info second = info_of(connection, set);
    ck_assert_uint_eq(second.size_bytes, 2 * sizeof values);

    assert_fails(gemmd_set_replace(connection, "s", first.version, &row, 1, 0, NULL, NULL),
                 GEMMD_STALE, "version");
    assert_fails(gemmd_set_replace(connection, "s", "", &row, 1, 0, NULL, NULL), GEMMD_INVALID,
                 "empty");
    assert_fails(
        gemmd_set_replace(connection, "s", second.version, &row, 1, GEMMD_IF_ABSENT, NULL, NULL),
        GEMMD_INVALID, "absent");
    assert_ok(gemmd_set_replace(connection, "s", second.version, &row, 1, 0, &set, NULL));
    ck_assert_str_eq(info_of(connection, set).version, first.version);
    gemmd_close(connection);
}

START_TEST(an_append_takes_no_flag_but_publish)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    gemmd_set set;
    assert_fails(gemmd_set_append(connection, "p", NULL, &row, 1, GEMMD_IF_ABSENT, NULL, NULL),
                 GEMMD_INVALID, "is for a put");
    assert_fails(gemmd_set_append(connection, "p", NULL, &row, 1, 4, NULL, NULL), GEMMD_UNSUPPORTED,
                 "flags 0x4");
    assert_ok(gemmd_set_append(connection, "p", NULL, &row, 1, GEMMD_PUBLISH, &set, NULL));
    ck_assert_uint_eq(info_of(connection, set).flags, GEMMD_PUBLISH);
    ck_assert_uint_eq(info_of(connection, set).size_bytes, sizeof values);
    gemmd_close(connection);
}

START_TEST(arrays_in_files_and_in_memory_mix)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    gemmd_file file = GEMMD_FILE_INIT;
    file.fd = memfd_create("rows", MFD_CLOEXEC);
    ck_assert_int_eq(pwrite(file.fd, values, sizeof values, 5), sizeof values);
    gemmd_array arrays[] = {row, row, row};
    arrays[0].name = "a";
    arrays[1].name = "b";
    gemmd_set plain, mixed;
    assert_ok(gemmd_set_put(connection, "plain", arrays, 3, 0, &plain, NULL));
    arrays[1].data = NULL;
    arrays[1].file = &file;
    arrays[1].file_offset_bytes = 5;
    assert_ok(gemmd_set_put(connection, "mixed", arrays, 3, 0, &mixed, NULL));
    const gemmd_set_info expected = info_of(connection, plain), got = info_of(connection, mixed);
    ck_assert_str_eq(got.version, expected.version);
    close(file.fd);
    gemmd_close(connection);
}

START_TEST(a_file_that_cannot_be_used_is_refused)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    gemmd_file file = GEMMD_FILE_INIT;
    gemmd_array array = row;
    gemmd_tensor tensor;
    array.file_offset_bytes = 4;
    assert_fails(gemmd_set_put(connection, "f", &array, 1, 0, NULL, NULL), GEMMD_INVALID,
                 "no file");
    array.file = &file;
    assert_fails(gemmd_set_put(connection, "f", &array, 1, 0, NULL, NULL), GEMMD_INVALID,
                 "both data and a file");
    array.data = NULL;
    assert_fails(gemmd_set_append(connection, "f", NULL, &array, 1, 0, NULL, NULL), GEMMD_INVALID,
                 "cannot read the array's file");
    assert_fails(gemmd_tensor_create(connection, &array, &tensor), GEMMD_INVALID,
                 "only the arrays of a set");
    gemmd_close(connection);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("library_changes");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_loop_test(cases, a_set_is_replaced_only_at_the_version_given, 0, TRANSPORT_COUNT);
    tcase_add_loop_test(cases, arrays_in_files_and_in_memory_mix, 0, TRANSPORT_COUNT);
    tcase_add_test(cases, a_file_that_cannot_be_used_is_refused);
    tcase_add_test(cases, an_append_takes_no_flag_but_publish);
    return suite;
}
