#include <stdlib.h>
#include <string.h>

#include "proto/files/safetensors.h"
#include "tests/fuzz/support.h"

static enum status read_file(const struct input *input, struct checkpoint *checkpoint,
                             struct error *error)
{
    return safetensors_load(input, NULL, checkpoint, error);
}

static bool write_file(struct output *output, const struct checkpoint *checkpoint)
{
    struct error error;
    return safetensors_save(output, checkpoint, &error) == STATUS_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct format format = {.read = read_file, .write = write_file};
    format_try(&format, data, size);

    /* Most changes to the JSON make its length wrong, so try it with the length put right. */
    const uint8_t *brace = size > 8 ? memrchr(data + 8, '}', size - 8) : NULL;
    uint8_t *mended = brace ? malloc(size) : NULL;
    if (mended) {
        const uint64_t length = (uint64_t)(brace + 1 - (data + 8));
        memcpy(mended, data, size);
        memcpy(mended, &length, sizeof length);
        format_try(&format, mended, size);
        free(mended);
    }
    return 0;
}
