/* Stands in for the cuda device in a build without nvcc. */
#include "daemon/device/cuda/self_test.h"
#include "daemon/device/device.h"

static enum status refuse(struct error *error)
{
    return failure(error, STATUS_NOT_FOUND, "this gemmd was built without CUDA");
}

enum status cuda_device_count(int *count, struct error *error)
{
    *count = 0;
    return refuse(error);
}

enum status cuda_device_model(int ordinal, char model[DEVICE_MODEL_BYTES], struct error *error)
{
    (void)ordinal;
    model[0] = '\0';
    return refuse(error);
}

enum status cuda_device_create(int ordinal, const struct device_options *options,
                               struct device **device, struct error *error)
{
    (void)ordinal;
    (void)options;
    *device = NULL;
    return refuse(error);
}

enum status cuda_self_test(int ordinal, FILE *out, struct error *error)
{
    (void)ordinal;
    (void)out;
    return refuse(error);
}
