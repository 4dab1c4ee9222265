/* Tensors, sets and gemmd_alloc's memory, as the library hands them out. */
#include <stdio.h>
#include <string.h>

#include "tests/integration/library.h"

static uint8_t *random_bytes(size_t count)
{
    struct random random = {count};
    uint64_t *words = sample_allocate(count / sizeof *words + 1, sizeof *words);
    for (size_t i = 0; i <= count / sizeof *words; i++)
        words[i] = random_next(&random);
    return (uint8_t *)words;
}

START_TEST(a_tensor_of_several_pieces_comes_back_whole)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    const int64_t length = (9 << 20) + 3;
    const size_t size_bytes = length * sizeof(float);
    uint8_t *sent = random_bytes(size_bytes), *plain = sample_allocate(size_bytes, 1);
    const gemmd_array array = array_of(NULL, &length, (const float *)sent);
    gemmd_tensor tensor;
    void *region;
    assert_ok(gemmd_tensor_create(connection, &array, &tensor));
    assert_ok(gemmd_tensor_read(connection, tensor, 0, plain, size_bytes, NULL));
    ck_assert(memcmp(plain, sent, size_bytes) == 0);

    gemmd_call *write;
    assert_ok(gemmd_alloc(connection, size_bytes, &region));
    assert_ok(gemmd_tensor_write(connection, tensor, 1000, sent, 4000, &write));
    assert_ok(gemmd_tensor_read(connection, tensor, 4, region, size_bytes - 4, NULL));
    memcpy(plain + 1000, sent, 4000);
    ck_assert(memcmp(region, plain + 4, size_bytes - 4) == 0);
    assert_ok(gemmd_call_wait(write, -1));
    gemmd_close(connection);
    free(sent);
    free(plain);
}
END_TEST

START_TEST(a_write_that_the_library_refuses_still_fails_later_reads)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    const gemmd_view tensor = resident_scalar(connection, 1);
    float values[2] = {5, 6};
    const gemmd_problem chain[] = {doubling(scalar(NULL), tensor),
                                   doubling(tensor, scalar(values))};
    gemmd_call *call;
    assert_ok(gemmd_matmul(connection, chain, 2, &call));
    assert_fails(gemmd_call_wait(call, -1), GEMMD_INVALID, "problem 0: A is 1x1");
    assert_fails(gemmd_call_status(call, 1), GEMMD_DEPENDENCY, "problem 1");

    assert_ok(gemmd_tensor_write(connection, tensor.tensor, 0, &values[1], 4, NULL));
    ck_assert(doubles_to(connection, tensor, 12));
    assert_fails(gemmd_tensor_write(connection, tensor.tensor, 0, values, 8, NULL), GEMMD_INVALID,
                 "8 bytes at offset 0 do not fit a tensor of 4");
    assert_fails(gemmd_tensor_read(connection, tensor.tensor, 0, values, 4, NULL), GEMMD_DEPENDENCY,
                 "last write failed");
    gemmd_close(connection);
}
END_TEST

START_TEST(null_freed_foreign_and_mistaken_handles_are_errors)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    gemmd *other = connection_open(&shared_daemon, TRANSPORT_RINGS);
    const gemmd_view freed = resident_scalar(connection, 1), foreign = resident_scalar(other, 1);
    assert_ok(gemmd_tensor_close(connection, freed.tensor));
    const gemmd_view successor = resident_scalar(connection, 2);
    float d = 0;
    const gemmd_problem problems[] = {doubling(freed, scalar(&d)), doubling(foreign, scalar(&d))};
    for (int i = 0; i < 2; i++)
        assert_fails(gemmd_matmul(connection, &problems[i], 1, NULL), GEMMD_INVALID,
                     "is not an open tensor of this connection");
    assert_fails(gemmd_tensor_close(connection, freed.tensor), GEMMD_INVALID, "not an open");
    assert_fails(gemmd_tensor_close(connection, 0), GEMMD_INVALID, "not an open");
    assert_fails(gemmd_set_close(connection, successor.tensor), GEMMD_INVALID, "not an open set");
    ck_assert(doubles_to(connection, successor, 4));
    gemmd_close(other);
    gemmd_close(connection);
}
END_TEST

START_TEST(what_is_freed_straight_after_a_submit_is_still_used)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    for (int round = 0; round < 50; round++) {
        void *region;
        float d = 0;
        assert_ok(gemmd_alloc(connection, sizeof d, &region));
        *(float *)region = (float)round;
        const gemmd_view b = resident_scalar(connection, 3);
        const gemmd_problem problem = product_of(scalar(region), b, scalar(&d));
        gemmd_call *call;
        assert_ok(gemmd_matmul(connection, &problem, 1, &call));
        assert_ok(gemmd_tensor_close(connection, b.tensor));
        assert_ok(gemmd_free(connection, region));
        assert_ok(gemmd_call_wait(call, 0));
        ck_assert_float_eq(d, 3 * round);
        gemmd_call_free(call);
    }
    gemmd_close(connection);
}
END_TEST

START_TEST(allocated_memory_is_zeroed_bounded_and_takes_any_alignment)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    void *block, *empty;
    assert_ok(gemmd_alloc(connection, 0, &empty));
    assert_ok(gemmd_alloc(connection, 10, &block));
    char *bytes = block;
    ck_assert_mem_eq(bytes, (char[10]){0}, 10);
    memcpy(bytes + 1, &(float){4}, sizeof(float));
    gemmd_view misaligned = scalar(NULL);
    misaligned.data = bytes + 1;
    ck_assert(doubles_to(connection, misaligned, 8));

    float d = 0;
    const gemmd_problem past_end = doubling(scalar((float *)block + 2), scalar(&d));
    assert_fails(gemmd_matmul(connection, &past_end, 1, NULL), GEMMD_INVALID,
                 "A spans bytes 8 to 12 of a gemmd_alloc block of 10");
    assert_fails(gemmd_free(connection, bytes + 4), GEMMD_INVALID, "not from gemmd_alloc");
    assert_ok(gemmd_free(connection, block));
    assert_fails(gemmd_free(connection, block), GEMMD_INVALID, "already freed");
    assert_ok(gemmd_free(connection, empty));
    assert_ok(gemmd_free(connection, NULL));
    assert_fails(gemmd_alloc(connection, SIZE_MAX, &block), GEMMD_NO_MEMORY, "cannot allocate");
    gemmd_close(connection);
}
END_TEST

START_TEST(a_set_describes_itself_and_its_tensors_outlive_its_handle)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    const float values[] = {1, 2, 3};
    const gemmd_array arrays[] = {array_of("z", &(int64_t){1}, values + 2),
                                  array_of("empty", &(int64_t){0}, NULL),
                                  array_of("a:b", &(int64_t){2}, values)};
    gemmd_set set;
    gemmd_set_info info = GEMMD_SET_INFO_INIT;
    assert_ok(gemmd_set_put(connection, "model", arrays, 3, GEMMD_PUBLISH, &set, NULL));
    assert_ok(gemmd_set_describe(connection, set, &info));
    ck_assert_str_eq(strchr(info.name, '/'), "/model");
    ck_assert(info.size_bytes == 12 && info.tensor_count == 3 && info.flags == GEMMD_PUBLISH);

    gemmd_tensor first, last, other;
    gemmd_array described = GEMMD_ARRAY_INIT;
    assert_ok(gemmd_set_tensor_at(connection, set, 0, &first));
    assert_ok(gemmd_set_tensor(connection, set, "z", &last));
    assert_fails(gemmd_set_tensor_at(connection, set, 3, &other), GEMMD_NOT_FOUND, "index 3");
    assert_ok(gemmd_set_close(connection, set));
    assert_ok(gemmd_tensor_describe(connection, first, &described));
    ck_assert(strcmp(described.name, "a:b") == 0 && described.rank == 1 && described.shape[0] == 2);
    ck_assert(doubles_to(connection, view_of(connection, last), 6));
    ck_assert(gemmd_tensor_write(connection, last, 0, values, 4, NULL) > GEMMD_OK);

    assert_ok(gemmd_tensor_open(connection, "model:a:b", &other));
    assert_fails(gemmd_tensor_open(connection, "model", &other), GEMMD_INVALID, "has 3 tensors");
    assert_fails(gemmd_tensor_open(connection, "model:y", &other), GEMMD_NOT_FOUND,
                 "no tensor 'y'");
    assert_ok(gemmd_set_open(connection, info.name, info.version, &set));
    assert_fails(gemmd_set_open(connection, "model", "0123456789abcdef0123456789abcdef", &set),
                 GEMMD_STALE, "other content");
    gemmd_close(connection);
}
END_TEST

START_TEST(a_handle_keeps_its_version_while_the_set_is_replaced)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    gemmd *writer = connection_open(&shared_daemon, _i);
    const gemmd_view old = named_scalar(connection, "weight", 1);
    float d[200];
    gemmd_problem problems[200];
    for (int i = 0; i < 200; i++)
        problems[i] = doubling(old, scalar(&d[i]));
    gemmd_call *call;
    assert_ok(gemmd_matmul(connection, problems, 200, &call));
    ck_assert(doubles_to(writer, named_scalar(writer, "weight", 5), 10));
    assert_ok(gemmd_set_remove(writer, "weight"));
    assert_ok(gemmd_call_wait(call, -1));
    for (int i = 0; i < 200; i++)
        require(d[i] == 2, "problem %d gave %g", i, d[i]);
    ck_assert(doubles_to(connection, old, 2));
    assert_fails(gemmd_set_remove(writer, "weight"), GEMMD_NOT_FOUND, "weight");
    gemmd_close(writer);
    gemmd_close(connection);
}
END_TEST

START_TEST(a_put_if_absent_opens_what_is_there)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    named_scalar(connection, "kept", 4);
    const int64_t length = 1 << 20;
    float *values = sample_allocate(length, sizeof *values);
    const gemmd_array array = array_of(NULL, &length, values);
    gemmd_set set;
    gemmd_tensor tensor;
    assert_ok(gemmd_set_put(connection, "kept", &array, 1, GEMMD_IF_ABSENT, &set, NULL));
    assert_ok(gemmd_set_tensor(connection, set, NULL, &tensor));
    ck_assert(doubles_to(connection, view_of(connection, tensor), 8));
    const gemmd_array named = array_of("kept", &length, values);
    assert_fails(gemmd_tensor_create(connection, &named, &tensor), GEMMD_INVALID, "gemmd_set_put");
    assert_fails(gemmd_set_put(connection, "kept", &array, 1, 4, NULL, NULL), GEMMD_UNSUPPORTED,
                 "flags 0x4");
    free(values);
    gemmd_close(connection);
}
END_TEST

START_TEST(a_set_of_the_most_tensors_can_be_put_and_opened)
{
    enum {
        COUNT = 16384
    };
    static char names[COUNT][32];
    static float values[COUNT];
    static gemmd_array arrays[COUNT];
    const int64_t length = 1;
    for (int i = 0; i < COUNT; i++) {
        snprintf(names[i], sizeof names[i], "layers.%d.weight", i);
        values[i] = (float)i;
        arrays[i] = array_of(names[i], &length, &values[i]);
    }
    gemmd *connection = connection_open(&shared_daemon, _i);
    gemmd_tensor tensor;
    assert_ok(gemmd_set_put(connection, "deep", arrays, COUNT, 0, NULL, NULL));
    assert_ok(gemmd_tensor_open(connection, "deep:layers.12345.weight", &tensor));
    ck_assert(doubles_to(connection, view_of(connection, tensor), 24690));
    gemmd_close(connection);
}
END_TEST

struct removal {
    gemmd *connection;
    int count;
};

static void remove_listed(void *context, const gemmd_set_info *info)
{
    struct removal *removal = context;
    const char *name = strstr(info->name, "/listed-");
    if (!name)
        return;
    require(strtol(name + strlen("/listed-"), NULL, 10) == removal->count++, "%s is early", name);
    assert_ok(gemmd_set_remove(removal->connection, info->name));
}

START_TEST(a_list_is_in_order_and_its_visitor_may_use_the_connection)
{
    struct removal removal = {connection_open(&shared_daemon, TRANSPORT_RINGS), 0};
    for (int i = 299; i >= 0; i--) {
        char name[16];
        snprintf(name, sizeof name, "listed-%03d", i);
        named_scalar(removal.connection, name, 0);
    }
    assert_ok(gemmd_set_list(removal.connection, remove_listed, &removal));
    ck_assert_int_eq(removal.count, 300);
    gemmd_close(removal.connection);
}
END_TEST

static void run_large_copied_product(gemmd *connection)
{
    const struct recipe recipe = recipe_plain(ELEMENT_F32, 40000, 8, 8);
    recipe_run(connection, &recipe);
}

START_TEST(bounce_regions_give_way_to_the_quota_and_are_returned_when_idle)
{
    struct test_daemon daemon;
    daemon_start(&daemon, &(struct daemon_options){
                              .device = "cpu", .config = "[defaults]\nmax_region_bytes = 4MiB"});
    gemmd *connection = connection_open(&daemon, TRANSPORT_RINGS);
    gemmd *observer = connection_open(&daemon, TRANSPORT_RINGS);
    run_large_copied_product(connection);
    ck_assert_int_gt(stats_number(observer, "region_bytes"), 2 << 20);
    stats_await(observer, "region_bytes", 0);

    void *block, *another;
    run_large_copied_product(connection);
    assert_ok(gemmd_alloc(connection, 3 << 20, &block));
    assert_fails(gemmd_alloc(connection, 3 << 20, &another), GEMMD_QUOTA, "regions");
    run_large_copied_product(connection);
    gemmd_close(observer);
    gemmd_close(connection);
    daemon_stop(&daemon);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("library handles");
    TCase *cases = shared_daemon_cases(suite, NULL);
    add_transport_test(cases, a_tensor_of_several_pieces_comes_back_whole);
    add_transport_test(cases, a_write_that_the_library_refuses_still_fails_later_reads);
    tcase_add_test(cases, null_freed_foreign_and_mistaken_handles_are_errors);
    add_transport_test(cases, what_is_freed_straight_after_a_submit_is_still_used);
    add_transport_test(cases, allocated_memory_is_zeroed_bounded_and_takes_any_alignment);
    add_transport_test(cases, a_set_describes_itself_and_its_tensors_outlive_its_handle);
    add_transport_test(cases, a_handle_keeps_its_version_while_the_set_is_replaced);
    add_transport_test(cases, a_put_if_absent_opens_what_is_there);
    add_transport_test(cases, a_set_of_the_most_tensors_can_be_put_and_opened);
    tcase_add_test(cases, a_list_is_in_order_and_its_visitor_may_use_the_connection);
    tcase_add_test(private_daemon_cases(suite),
                   bounce_regions_give_way_to_the_quota_and_are_returned_when_idle);
    return suite;
}
