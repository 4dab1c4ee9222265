#include "daemon/start/devices.h"

#include <string.h>

#include "daemon/config/values.h"
#include "daemon/device/cuda/self_test.h"

static bool is_auto(const struct texts *names)
{
    return names->count == 0 || strcmp(names->items[0], "auto") == 0;
}

/* A second model is STATUS_UNSUPPORTED, as an old GPU is: a problem's bits would depend on where it
 * ran. This comes before the GPU is opened, which could fail, and takes some of its memory. */
static enum status check_gpu(const struct devices *devices, int ordinal, struct error *error)
{
    char model[DEVICE_MODEL_BYTES];
    if (cuda_device_model(ordinal, model, error))
        return error->status;
    const struct device *first = devices->items[0];
    if (first && strcmp(model, first->model) != 0)
        return failure(error, STATUS_UNSUPPORTED,
                       "its model is %s, but that of %s is %s; run a daemon for each model", model,
                       first->name, first->model);
    return STATUS_OK;
}

static enum status add_device(struct devices *devices, int ordinal,
                              const struct device_options *options, struct error *error)
{
    struct device *device;
    if (ordinal == DEVICE_CPU ? cpu_device_create(options, &device, error)
                              : check_gpu(devices, ordinal, error) ||
                                    cuda_device_create(ordinal, options, &device, error))
        return error->status;
    log_info("device %zu is %s: %s, with %.1f GiB", devices->count, device->name, device->model,
             (double)device->memory_bytes / (1 << 30));
    devices->items[devices->count++] = device;
    return STATUS_OK;
}

static enum status choose_cpu(struct devices *devices, const char *reason,
                              const struct device_options *options, struct error *error)
{
    log_info("device auto chose cpu, because %s", reason);
    return add_device(devices, DEVICE_CPU, options, error);
}

/* A GPU that is there but broken or full is an error: the cpu would be a silent stand-in for it. */
static enum status open_auto(struct devices *devices, const struct device_options *options,
                             struct error *error)
{
    int count = 0;
    const enum status status = cuda_device_count(&count, error);
    if (status == STATUS_NOT_FOUND)
        return choose_cpu(devices, error->message, options, error);
    if (status)
        return failure(error, status, "%s; to go without the GPUs, give --device cpu",
                       error->message);

    for (int ordinal = 0; ordinal < count && devices->count < LIMIT_DEVICES; ordinal++) {
        if (!add_device(devices, ordinal, options, error))
            continue;
        if (error->status != STATUS_UNSUPPORTED)
            return failure(error, error->status, "device cuda:%d: %s", ordinal, error->message);
        log_warning("device auto passed over cuda:%d: %s", ordinal, error->message);
    }
    if (devices->count == 0)
        return choose_cpu(devices, "no GPU of this host is supported", options, error);
    log_info("device auto chose cuda, because it can use %zu of this host's %d GPUs",
             devices->count, count);
    return STATUS_OK;
}

enum status devices_open(const struct texts *names, const struct device_options *options,
                         struct devices *devices, struct error *error)
{
    *devices = (struct devices){0};
    if (options->fault != DEVICE_FAULT_NONE)
        log_warning("inject_fault is set, so a device will fail on purpose");
    if (is_auto(names))
        return open_auto(devices, options, error);
    for (size_t i = 0; i < names->count; i++) {
        int ordinal;
        if (value_parse_device(names->items[i], &ordinal, error) ||
            add_device(devices, ordinal, options, error))
            return failure(error, error->status, "device %s: %s", names->items[i], error->message);
    }
    return STATUS_OK;
}

void devices_close(struct devices *devices)
{
    while (devices->count > 0) {
        struct device *device = devices->items[--devices->count];
        device->ops->destroy(device);
    }
}

static enum status test_gpu(int ordinal, struct error *error)
{
    if (ordinal == DEVICE_CPU)
        return failure(error, STATUS_UNSUPPORTED,
                       "the self-test checks a GPU's kernels, but the device is cpu");
    if (cuda_self_test(ordinal, stdout, error))
        return failure(error, error->status, "self-test of cuda:%d: %s", ordinal, error->message);
    return STATUS_OK;
}

static enum status test_auto(struct error *error)
{
    int count, tested = 0;
    if (cuda_device_count(&count, error))
        return failure(error, error->status, "there is no GPU to test: %s", error->message);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        if (check_gpu(&(struct devices){0}, ordinal, error) == STATUS_UNSUPPORTED)
            log_warning("the self-test passed over cuda:%d: %s", ordinal, error->message);
        else if (test_gpu(ordinal, error))
            return error->status;
        else
            tested++;
    }
    return tested ? STATUS_OK
                  : failure(error, STATUS_UNSUPPORTED, "there is no GPU to test: all are too old");
}

enum status devices_self_test(const struct texts *names, struct error *error)
{
    if (is_auto(names))
        return test_auto(error);
    for (size_t i = 0; i < names->count; i++) {
        int ordinal;
        if (value_parse_device(names->items[i], &ordinal, error) || test_gpu(ordinal, error))
            return error->status;
    }
    return STATUS_OK;
}
