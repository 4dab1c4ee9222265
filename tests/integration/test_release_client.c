/* A program written against release 0.1's header, which uses each of its functions, fields and
 * constants. It must pass unchanged with every later library and daemon. */
#include "tests/integration/release-0.1/gemmd.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/daemon.h"

#define expect(call, status) ck_assert_msg((call) == (status), "%s: %s", #call, gemmd_error())

static gemmd *gpu;

static void set_up(void)
{
    gemmd_options options = GEMMD_OPTIONS_INIT;
    options.endpoint = shared_daemon.ipc;
    options.timeout_ms = 60000;
    options.device = 0;
    expect(gemmd_connect(&options, &gpu), GEMMD_OK);
}

static void tear_down(void)
{
    gemmd_close(gpu);
}

static gemmd_problem scalar_problem(gemmd_type input, const void *a, gemmd_type output, void *d)
{
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = problem.b = gemmd_matrix(input, 1, 1, a);
    problem.d = gemmd_matrix(output, 1, 1, d);
    return problem;
}

START_TEST(symbols_and_statuses_keep_their_names)
{
    static const char *const names[] = {"pending",      "ok",          "invalid",  "unsupported",
                                        "not_found",    "denied",      "quota",    "no_memory",
                                        "stale",        "dependency",  "deadline", "cancelled",
                                        "disconnected", "device_lost", "storage"};
    for (int status = GEMMD_PENDING; status <= GEMMD_STORAGE; status++)
        ck_assert_str_eq(gemmd_status_name(status), names[status + 1]);
    void *library = dlopen("libgemmd.so.0", RTLD_NOW | RTLD_NOLOAD);
    ck_assert(library && dlvsym(library, "gemmd_matmul", "GEMMD_0.1"));
    ck_assert(!dlsym(library, "matrix_copy") && !dlsym(library, "gemmd__wire__view__descriptor"));
}
END_TEST

START_TEST(the_daemon_describes_itself)
{
    gemmd *plain;
    gemmd_options options = GEMMD_OPTIONS_INIT;
    gemmd_info info = GEMMD_INFO_INIT;
    char *json;
    options.endpoint = shared_daemon.ipc;
    options.flags = GEMMD_NO_SHARED_MEMORY;
    expect(gemmd_connect(&options, &plain), GEMMD_OK);
    expect(gemmd_ping(plain, &info), GEMMD_OK);
    ck_assert_str_eq(info.release, gemmd_release());
    ck_assert(*info.tenant && *info.model && info.device_count == 1 && !info.shared_memory);
    ck_assert_int_eq(strcmp(info.device_name, "cpu") != 0, test_device_is_gpu());
    expect(gemmd_stats(plain, &json), GEMMD_OK);
    ck_assert(strstr(json, "\"sessions\"") && strstr(json, "\"tensor_bytes\""));
    free(json);
    gemmd_close(plain);
}
END_TEST

/* The bits of 3 and of 9. */
static const struct {
    gemmd_type input, output;
    uint64_t three, nine;
} squares[] = {
    {GEMMD_F16, GEMMD_F16, 0x4200, 0x4880},
    {GEMMD_BF16, GEMMD_BF16, 0x4040, 0x4110},
    {GEMMD_F32, GEMMD_F32, 0x40400000, 0x41100000},
    {GEMMD_F64, GEMMD_F64, 0x4008000000000000, 0x4022000000000000},
    {GEMMD_E4M3, GEMMD_F32, 0x44, 0x41100000},
    {GEMMD_E5M2, GEMMD_F32, 0x42, 0x41100000},
    {GEMMD_INT8, GEMMD_INT32, 3, 9},
};

START_TEST(types_keep_their_numbers)
{
    for (size_t i = 0; i < sizeof squares / sizeof *squares; i++) {
        uint64_t d = 0;
        const gemmd_problem problem =
            scalar_problem(squares[i].input, &squares[i].three, squares[i].output, &d);
        expect(gemmd_matmul(gpu, &problem, 1, NULL), GEMMD_OK);
        ck_assert_uint_eq(d, squares[i].nine);
    }
}
END_TEST

START_TEST(the_epilogue_keeps_its_fields)
{
    static const float at_minus_one[] = {[GEMMD_NO_ACTIVATION] = -1,
                                         [GEMMD_RELU] = 0,
                                         [GEMMD_GELU] = -0.158655F,
                                         [GEMMD_GELU_TANH] = -0.158808F,
                                         [GEMMD_SILU] = -0.268941F};
    const float a = 2, c = 3, scale_a = 5, scale_b = 7, bias = -104;
    for (int activation = GEMMD_NO_ACTIVATION; activation <= GEMMD_SILU; activation++) {
        float d = 1;
        gemmd_problem problem = scalar_problem(GEMMD_F32, &a, GEMMD_F32, &d);
        problem.c = gemmd_matrix(GEMMD_F32, 1, 1, &c);
        problem.scale_a = gemmd_matrix(GEMMD_F32, 1, 1, &scale_a);
        problem.scale_b = gemmd_matrix(GEMMD_F32, 1, 1, &scale_b);
        problem.bias = gemmd_matrix(GEMMD_F32, 1, 1, &bias);
        problem.alpha = 0.5;
        problem.beta = 11;
        problem.activation = activation;
        problem.priority = activation % 2 ? GEMMD_PRIORITY_LOW : GEMMD_PRIORITY_HIGH;
        problem.deadline_ms = 600000;
        problem.flags = GEMMD_TF32;
        expect(gemmd_matmul(gpu, &problem, 1, NULL), GEMMD_OK);
        ck_assert_float_eq_tol(d, at_minus_one[activation], 5e-5);
    }
}
END_TEST

START_TEST(ragged_products_run_as_one_call)
{
    const float x[] = {0, 1, 2, 3}, weights[] = {10, 100};
    const int64_t sizes[] = {1, 2};
    void *memory;
    expect(gemmd_alloc(gpu, sizeof(float[5]), &memory), GEMMD_OK);
    float *d = memory;

    gemmd_problem problems[] = {GEMMD_PROBLEM_INIT, GEMMD_PROBLEM_INIT};
    const gemmd_view list[] = {gemmd_matrix(GEMMD_F32, 1, 1, weights),
                               gemmd_matrix(GEMMD_F32, 1, 1, weights + 1)};
    problems[0].ragged = GEMMD_RAGGED_M;
    problems[0].sizes = problems[1].sizes = gemmd_matrix(GEMMD_INT64, 1, 2, sizes);
    problems[0].a = gemmd_matrix(GEMMD_F32, 3, 1, x);
    problems[0].a.offset = 1;
    problems[0].b_list = list;
    problems[0].b_count = 2;
    problems[0].d = gemmd_matrix(GEMMD_F32, 3, 1, d);
    problems[1].ragged = GEMMD_RAGGED_K;
    problems[1].a = gemmd_transpose(problems[0].a);
    problems[1].b = problems[0].a;
    problems[1].d = gemmd_matrix(GEMMD_F32, 1, 1, d + 3);
    problems[1].d.groups = 2;
    problems[1].d.group_stride = 1;

    gemmd_call *call;
    struct pollfd ended = {.events = POLLIN};
    uint64_t done_bytes, total_bytes;
    expect(gemmd_fd(gpu, &ended.fd), GEMMD_OK);
    expect(gemmd_matmul(gpu, problems, 2, &call), GEMMD_OK);
    ck_assert(poll(&ended, 1, -1) == 1 && gemmd_next_ended(gpu) == call);
    gemmd_call_cancel(call);
    expect(gemmd_call_wait(call, 0), GEMMD_OK);
    expect(gemmd_call_status(call, 1), GEMMD_OK);
    gemmd_call_progress(call, &done_bytes, &total_bytes);
    ck_assert(done_bytes > 0 && done_bytes == total_bytes);
    gemmd_call_free(call);
    ck_assert(d[0] == 10 && d[1] == 200 && d[2] == 300 && d[3] == 1 && d[4] == 13);
    expect(gemmd_free(gpu, memory), GEMMD_OK);
}
END_TEST

START_TEST(a_tensor_is_written_multiplied_and_read)
{
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = GEMMD_F32;
    array.rank = 2;
    array.shape = (const int64_t[]){1, 2};
    gemmd_tensor tensor;
    float value = 6;
    expect(gemmd_tensor_create(gpu, &array, &tensor), GEMMD_OK);
    expect(gemmd_tensor_write(gpu, tensor, 0, &value, sizeof value, NULL), GEMMD_OK);

    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    expect(gemmd_tensor_view(gpu, tensor, &problem.a), GEMMD_OK);
    ck_assert(problem.a.tensor == tensor && problem.a.row_stride == 2 && problem.a.col_stride == 1);
    problem.a.cols = 1;
    problem.b = problem.d = problem.a;
    problem.d.offset = 1;
    expect(gemmd_matmul(gpu, &problem, 1, NULL), GEMMD_OK);
    expect(gemmd_tensor_read(gpu, tensor, sizeof value, &value, sizeof value, NULL), GEMMD_OK);
    ck_assert_float_eq(value, 36);
    expect(gemmd_tensor_close(gpu, tensor), GEMMD_OK);
    expect(gemmd_tensor_close(gpu, tensor), GEMMD_INVALID);
}
END_TEST

static void keep_info(void *kept, const gemmd_set_info *info)
{
    *(gemmd_set_info *)kept = *info;
}

START_TEST(a_set_is_put_listed_opened_and_removed)
{
    static const uint64_t bytes;
    gemmd_array arrays[GEMMD_BOOL - GEMMD_INT8], described = GEMMD_ARRAY_INIT;
    const char *const names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    for (int i = 0; i < GEMMD_BOOL - GEMMD_INT8; i++)
        arrays[i] = (gemmd_array){sizeof *arrays, names[i], GEMMD_INT32 + i, 0, NULL, &bytes};
    expect(gemmd_set_put(gpu, "old", arrays, 8, GEMMD_PUBLISH, NULL, NULL), GEMMD_OK);

    gemmd_set set, again;
    gemmd_set_info listed = GEMMD_SET_INFO_INIT, info = GEMMD_SET_INFO_INIT;
    expect(gemmd_set_put(gpu, "old", arrays, 1, GEMMD_IF_ABSENT, &set, NULL), GEMMD_OK);
    expect(gemmd_set_list(gpu, keep_info, &listed), GEMMD_OK);
    expect(gemmd_set_open(gpu, listed.name, listed.version, &again), GEMMD_OK);
    expect(gemmd_set_describe(gpu, set, &info), GEMMD_OK);
    ck_assert(info.size_bytes == 30 && info.tensor_count == 8 && info.flags == GEMMD_PUBLISH);

    gemmd_tensor tensors[3];
    expect(gemmd_set_tensor(gpu, set, "c", &tensors[0]), GEMMD_OK);
    expect(gemmd_set_tensor_at(gpu, again, 2, &tensors[1]), GEMMD_OK);
    expect(gemmd_tensor_open(gpu, "old:c", &tensors[2]), GEMMD_OK);
    for (int i = 0; i < 3; i++) {
        expect(gemmd_tensor_describe(gpu, tensors[i], &described), GEMMD_OK);
        ck_assert(strcmp(described.name, "c") == 0 && described.type == GEMMD_INT16);
    }
    expect(gemmd_set_close(gpu, set), GEMMD_OK);
    expect(gemmd_set_remove(gpu, "old"), GEMMD_OK);
    expect(gemmd_set_open(gpu, "old", NULL, &set), GEMMD_NOT_FOUND);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("a client of release 0.1");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, symbols_and_statuses_keep_their_names);
    tcase_add_test(cases, the_daemon_describes_itself);
    tcase_add_test(cases, types_keep_their_numbers);
    tcase_add_test(cases, the_epilogue_keeps_its_fields);
    tcase_add_test(cases, ragged_products_run_as_one_call);
    tcase_add_test(cases, a_tensor_is_written_multiplied_and_read);
    tcase_add_test(cases, a_set_is_put_listed_opened_and_removed);
    return suite;
}
