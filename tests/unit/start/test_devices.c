#include <string.h>

#include "daemon/start/devices.h"
#include "tests/support/main.h"
#include "tests/unit/start/mock_cuda.h"

#define T4 .name = "T4", .major = 7
#define H100 .name = "H100", .major = 9

static struct devices devices;
static struct error error;

static enum status open_devices(char *name)
{
    return devices_open(&(struct texts){&name, 1}, &(struct device_options){0}, &devices, &error);
}

static void close_devices(void)
{
    devices_close(&devices);
}

static void assert_chosen(size_t count, const char *model)
{
    ck_assert_msg(open_devices("auto") == STATUS_OK, "%s", error.message);
    ck_assert_uint_eq(devices.count, count);
    ck_assert_str_eq(devices.items[count - 1]->model, model);
}

static void assert_refused(char *name, const char *text)
{
    ck_assert_int_ne(open_devices(name), STATUS_OK);
    ck_assert_msg(strstr(error.message, text), "it said: %s", error.message);
}

static const struct {
    cudaError_t result;
    const char *text;
} breakages[] = {
    {cudaErrorSystemNotReady, "nvidia-fabricmanager"},
    {cudaErrorSystemDriverMismatch, "reboot"},
    {cudaErrorCompatNotSupportedOnDevice, "error 804"},
    {cudaErrorUnknown, "error 999"},
    {cudaErrorInitializationError, "error 3"},
    {cudaErrorInsufficientDriver, "supports CUDA 11.4"},
};

START_TEST(a_driver_that_does_not_work_is_an_error)
{
    mock_cuda = (struct mock_cuda){.count_result = breakages[_i].result, .driver_version = 11040};
    assert_refused("auto", breakages[_i].text);
    ck_assert_uint_eq(devices.count, 0);
    ck_assert_int_eq(open_devices("cpu"), STATUS_OK);
}

static const struct mock_cuda without_gpus[] = {
    {.count_result = cudaErrorInsufficientDriver},
    {.count_result = cudaErrorStubLibrary},
    {.count_result = cudaErrorNoDevice, .driver_version = 13000},
    {.driver_version = 13000, .gpus = {{T4}}},
};

START_TEST(a_host_with_no_gpu_to_use_gets_the_cpu)
{
    mock_cuda = without_gpus[_i];
    ck_assert_int_ne(devices_self_test(&(struct texts){0}, &error), STATUS_OK);
    assert_chosen(1, "cpu");
}

START_TEST(an_old_gpu_is_passed_over_unless_it_is_named)
{
    mock_cuda = (struct mock_cuda){.gpus = {{T4}, {H100}, {T4}, {H100}}};
    assert_refused("cuda:0", "compute capability 7.0");
    assert_chosen(2, "H100");
}

START_TEST(the_self_test_passes_over_an_old_gpu)
{
    mock_cuda = (struct mock_cuda){.gpus = {{T4}, {H100}}};
    ck_assert_int_eq(devices_self_test(&(struct texts){0}, &error), STATUS_OK);
    ck_assert_int_eq(mock_cuda.gpus[1].open_count, 1);
}

START_TEST(a_gpu_of_another_model_is_not_opened)
{
    mock_cuda = (struct mock_cuda){.gpus = {{H100}, {"A100", 8, cudaErrorMemoryAllocation, 0}}};
    assert_chosen(1, "H100");
    ck_assert_int_eq(mock_cuda.gpus[1].open_count, 0);
}

START_TEST(a_gpu_that_cannot_be_opened_is_an_error)
{
    mock_cuda = (struct mock_cuda){.gpus = {{H100}, {"H100", 9, cudaErrorDevicesUnavailable, 0}}};
    assert_refused("auto", "cuda:1");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("devices");
    TCase *cases = tcase_create("devices");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, NULL, close_devices);
    tcase_add_loop_test(cases, a_driver_that_does_not_work_is_an_error, 0,
                        sizeof breakages / sizeof *breakages);
    tcase_add_loop_test(cases, a_host_with_no_gpu_to_use_gets_the_cpu, 0,
                        sizeof without_gpus / sizeof *without_gpus);
    tcase_add_test(cases, an_old_gpu_is_passed_over_unless_it_is_named);
    tcase_add_test(cases, the_self_test_passes_over_an_old_gpu);
    tcase_add_test(cases, a_gpu_of_another_model_is_not_opened);
    tcase_add_test(cases, a_gpu_that_cannot_be_opened_is_an_error);
    suite_add_tcase(suite, cases);
    return suite;
}
