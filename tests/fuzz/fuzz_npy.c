#include "proto/files/npy.h"
#include "tests/fuzz/support.h"

static enum status read_file(const struct input *input, struct checkpoint *checkpoint,
                             struct error *error)
{
    return npy_read(input, ELEMENT_BF16, checkpoint, error);
}

static bool write_file(struct output *output, const struct checkpoint *checkpoint)
{
    if (!npy_has_type(checkpoint->arrays->shape.type))
        return false;
    npy_write(output, &checkpoint->arrays->shape, checkpoint->data, checkpoint->size_bytes);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    format_try(&(struct format){.read = read_file, .write = write_file}, data, size);
    return 0;
}
