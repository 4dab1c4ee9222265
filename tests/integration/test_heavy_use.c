/* Requests that are long, or that meet memory in pieces, through a real daemon and device. */
#include <string.h>

#include "tests/integration/library.h"

static struct test_daemon daemon_;
static gemmd *connection;

static void start(const char *device, const char *config)
{
    daemon_start(&daemon_, &(struct daemon_options){.device = device, .config = config});
    connection = connection_open(&daemon_, TRANSPORT_RINGS);
}

static void stop(void)
{
    ck_assert(is_working(connection));
    gemmd_close(connection);
    daemon_stop(&daemon_);
}

static gemmd_view zeros(gemmd_type type, int64_t rows, int64_t cols)
{
    return view_of(connection, tensor_of_zeros(connection, type, rows, cols));
}

/* Whole, it would take one thread a good deal longer than the daemon lets a launch last. */
START_TEST(a_deadline_ends_a_product_of_many_groups)
{
    enum {
        GROUPS = 8192
    };
    static int32_t sizes[GROUPS];
    for (int group = 0; group < GROUPS; group++)
        sizes[group] = 1;
    start("cpu", "[daemon]\ncpu_threads = 1\nhang_timeout = 2s");
    gemmd_problem problem = product_of(zeros(GEMMD_F32, GROUPS, 4096), zeros(GEMMD_F32, 4096, 256),
                                       zeros(GEMMD_F32, GROUPS, 256));
    problem.b.groups = GROUPS;
    problem.ragged = GEMMD_RAGGED_M;
    problem.sizes = gemmd_matrix(GEMMD_INT32, 1, GROUPS, sizes);
    problem.deadline_ms = 100;
    assert_fails(gemmd_matmul(connection, &problem, 1, NULL), GEMMD_DEADLINE, "100 ms");
    stop();
}

START_TEST(one_deep_group_takes_many_launches)
{
    const int32_t depth = test_device_is_gpu() ? 4194304 : 262144;
    start(NULL, "[daemon]\ncpu_threads = 1");
    gemmd_problem problem = product_of(gemmd_transpose(zeros(GEMMD_F64, depth, 64)),
                                       zeros(GEMMD_F64, depth, 64), zeros(GEMMD_F64, 64, 64));
    problem.ragged = GEMMD_RAGGED_K;
    problem.sizes = gemmd_matrix(GEMMD_INT32, 1, 1, &depth);
    assert_ok(gemmd_matmul(connection, &problem, 1, NULL));
    ck_assert_int_gt(stats_number(connection, "launches"), test_device_is_gpu() ? 400 : 10);
    stop();
}

static gemmd_status create_mib(int64_t count, int mark, gemmd_tensor *tensor)
{
    static int8_t bytes[40 << 20];
    const int64_t length = count << 20;
    memset(bytes, mark, length);
    const gemmd_array array = {sizeof array, NULL, GEMMD_INT8, 1, &length, bytes, NULL, 0};
    return gemmd_tensor_create(connection, &array, tensor);
}

static void check_mib(gemmd_tensor tensor, int64_t index, int mark)
{
    static int8_t bytes[1 << 20];
    assert_ok(gemmd_tensor_read(connection, tensor, index << 20, bytes, sizeof bytes, NULL));
    ck_assert(bytes[0] == (int8_t)mark && memcmp(bytes, bytes + 1, sizeof bytes - 1) == 0);
}

START_TEST(free_memory_can_be_used_whatever_the_pattern_of_frees)
{
    gemmd_tensor small[278], large;
    int count = 0;
    start(NULL, "[daemon]\ncpu_threads = 1\nmax_device_bytes = 278MiB");
    while (create_mib(1, count, &small[count]) == GEMMD_OK)
        count++;
    for (int i = 0; i < count; i++)
        if (i % 12)
            assert_ok(gemmd_tensor_close(connection, small[i]));
    assert_ok(create_mib(40, -1, &large));
    for (int i = 0; i < count; i += 12)
        check_mib(small[i], 0, i);
    check_mib(large, 39, -1);
    stop();
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("heavy_use");
    TCase *cases = private_daemon_cases(suite);
    tcase_add_test(cases, a_deadline_ends_a_product_of_many_groups);
    tcase_add_test(cases, one_deep_group_takes_many_launches);
    tcase_add_test(cases, free_memory_can_be_used_whatever_the_pattern_of_frees);
    return suite;
}
