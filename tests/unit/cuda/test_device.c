/* The cuda device's memory and failures. Each test is a process of its own, as a fault needs. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/device/self_test/copies.h"
#include "daemon/device/self_test/trial.h"
#include "tests/support/main.h"

enum {
    WRITERS = 4,
    WRITE_BYTES = 1 << 20
};

static struct rig rig;
static struct trial trial;
static struct error error;

static const struct scenario small = {
    .m = 20, .n = 24, .k = 32, .typing = {ELEMENT_BF16, ELEMENT_BF16, .d = ELEMENT_BF16}};

static void open_gpu(struct rig *opened, enum device_fault fault, uint64_t fault_after)
{
    struct device *device;
    const struct device_options options = {.fault = fault, .fault_after = fault_after};
    ck_assert_msg(cuda_device_create(0, &options, &device, &error) == STATUS_OK, "%s",
                  error.message);
    ck_assert_msg(rig_init(opened, device, &error) == STATUS_OK, "%s", error.message);
}

static void close_gpu(struct rig *opened)
{
    rig_fini(opened);
    opened->device->ops->destroy(opened->device);
}

static void expect_product(struct rig *opened)
{
    trial_init(&trial, opened, &small);
    ck_assert_msg(!trial_run(&trial, opened, &error) && !trial_judge(&trial, opened, &error), "%s",
                  error.message);
}

START_TEST(running_out_of_memory_does_no_harm)
{
    open_gpu(&rig, DEVICE_FAULT_NONE, 0);
    struct device *device = rig.device;
    ck_assert_ptr_null(device->ops->memory_create(device, MEMORY_DEVICE, UINT64_C(1) << 44));
    ck_assert_ptr_null(device->ops->memory_create(device, MEMORY_DEVICE, UINT64_MAX));
    expect_product(&rig);
    close_gpu(&rig);
}
END_TEST

START_TEST(one_gpu_opens_twice)
{
    struct rig second;
    open_gpu(&rig, DEVICE_FAULT_NONE, 0);
    open_gpu(&second, DEVICE_FAULT_NONE, 0);
    expect_product(&rig);
    expect_product(&second);
    close_gpu(&rig);
    expect_product(&second);
    close_gpu(&second);
}
END_TEST

START_TEST(pinned_pages_serve_every_route)
{
    open_gpu(&rig, DEVICE_FAULT_NONE, 0);
    struct device *device = rig.device;
    const size_t size_bytes = 2 * (size_t)RIG_ARENA_BYTES;
    char *pages = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(pages != MAP_FAILED && device->ops->pin(device, pages, size_bytes));
    struct rig mapped = rig;
    mapped.before = pages;
    mapped.after = pages + RIG_ARENA_BYTES;
    for (enum route route = 0; route < ROUTE_COUNT; route++)
        ck_assert_msg(copies_check(&mapped, route, 2, &error) == STATUS_OK, "%s", error.message);
    device->ops->unpin(device, pages);
    munmap(pages, size_bytes);
    close_gpu(&rig);
}
END_TEST

/* Fills one part of the arena with its own number. */
static void *write_part(void *target)
{
    char *bytes = malloc(WRITE_BYTES);
    if (!bytes)
        return NULL;
    memset(bytes, (int)(((char *)target - rig.memory) / WRITE_BYTES + 1), WRITE_BYTES);
    const bool written = rig.device->ops->write(rig.device, target, bytes, WRITE_BYTES);
    free(bytes);
    return written ? target : NULL;
}

START_TEST(workers_write_at_once)
{
    open_gpu(&rig, DEVICE_FAULT_NONE, 0);
    pthread_t threads[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) {
        ck_assert(!pthread_create(&threads[i], NULL, write_part, rig.memory + i * WRITE_BYTES));
        memset(rig.before + i * WRITE_BYTES, (int)i + 1, WRITE_BYTES);
    }
    for (size_t i = 0; i < WRITERS; i++) {
        void *written = NULL;
        ck_assert(!pthread_join(threads[i], &written) && written);
    }
    rig.used_bytes = (size_t)WRITERS * WRITE_BYTES;
    ck_assert_int_eq(rig_download(&rig, &error), STATUS_OK);
    ck_assert_int_eq(rig_difference(&rig, rig.before, rig.after), -1);
    close_gpu(&rig);
}
END_TEST

START_TEST(a_copy_reaches_past_4_gib)
{
    open_gpu(&rig, DEVICE_FAULT_NONE, 0);
    struct device *device = rig.device;
    const int64_t stride = (INT64_C(1) << 32) + 3, cols = 100;
    char *wide = device->ops->memory_create(device, MEMORY_DEVICE, stride + cols);
    ck_assert_ptr_nonnull(wide);
    for (int i = 0; i < 2 * cols; i++)
        rig.before[i] = (char)i;
    const struct matrix far = {wide, ELEMENT_INT8, 1, 2, cols, 0, stride, 1};
    struct copy in = {far, {rig.before, ELEMENT_INT8, 1, 2, cols, 0, cols, 1}};
    struct copy out = {{rig.after, ELEMENT_INT8, 1, 2, cols, 0, cols, 1}, far};
    const struct stage stage = {&in, &out, .copy_in_count = 1, .copy_out_count = 1};
    ck_assert_int_eq(rig_run(&rig, LANE_COMPUTE, &stage, &error), STATUS_OK);
    ck_assert_mem_eq(rig.after, rig.before, 2 * cols);
    device_free_memory(device, MEMORY_DEVICE, wide, stride + cols);
    close_gpu(&rig);
}
END_TEST

START_TEST(a_sticky_error_loses_every_lane)
{
    open_gpu(&rig, DEVICE_FAULT_ERROR, 1);
    expect_product(&rig);
    ck_assert_int_eq(trial_run(&trial, &rig, &error), STATUS_DEVICE_LOST);
    ck_assert_msg(strstr(error.message, "cuda:0") && !strstr(error.message, "hung"), "%s",
                  error.message);
    uint64_t ended;
    ck_assert_int_eq(rig.device->ops->poll(rig.device, LANE_UPLOAD, &ended, &error),
                     STATUS_DEVICE_LOST);
    close_gpu(&rig);
}
END_TEST

Suite *test_suite(void)
{
    const char *device = getenv("GEMMD_TEST_DEVICE");
    if (!device || strcmp(device, "cpu") == 0)
        test_skip_program("needs a GPU");
    TCase *cases = tcase_create("cases");
    tcase_set_timeout(cases, 120);
    tcase_add_test(cases, running_out_of_memory_does_no_harm);
    tcase_add_test(cases, one_gpu_opens_twice);
    tcase_add_test(cases, pinned_pages_serve_every_route);
    tcase_add_test(cases, workers_write_at_once);
    tcase_add_test(cases, a_copy_reaches_past_4_gib);
    tcase_add_test(cases, a_sticky_error_loses_every_lane);
    Suite *suite = suite_create("cuda device");
    suite_add_tcase(suite, cases);
    return suite;
}
