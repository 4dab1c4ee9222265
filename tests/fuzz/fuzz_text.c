/* The first byte chooses the flags, and the rest is the file. */
#include "client/cli/text/text.h"
#include "tests/fuzz/support.h"

static struct text_options options;

static enum status read_file(const struct input *input, struct checkpoint *checkpoint,
                             struct error *error)
{
    return text_read(input, &(struct load_options){.context = &options}, checkpoint, error);
}

static bool write_file(struct output *output, const struct checkpoint *checkpoint)
{
    text_write(output, &checkpoint->arrays->shape, checkpoint->data, ',');
    return true;
}

static enum status read_back(const struct input *input, struct checkpoint *checkpoint,
                             struct error *error)
{
    /* A first row that counts from 0 would be in doubt. */
    struct text_options plain = TEXT_OPTIONS_INIT("file");
    plain.skip_lines = 0;
    return text_read(input, &(struct load_options){.context = &plain}, checkpoint, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    options = (struct text_options){
        .file = "file",
        .delimiter = (int[]){TEXT_DETECT, ',', ';', ' '}[data[0] & 3],
        .decimal = (int[]){TEXT_DETECT, TEXT_DETECT, '.', ','}[data[0] >> 2 & 3],
        .skip_lines = (data[0] >> 4 & 3) + TEXT_DETECT,
        .skip_columns = (data[0] >> 6) + TEXT_DETECT,
    };
    format_try(&(struct format){read_file, write_file, read_back}, data + 1, size - 1);
    return 0;
}
