/* For the targets that read files: what is refused has a message fit to print, and what is read
 * comes back the same after it is written. A function here aborts where that does not hold. */
#ifndef TESTS_FUZZ_SUPPORT_H
#define TESTS_FUZZ_SUPPORT_H

#include "proto/files/input.h"
#include "proto/files/output.h"
#include "proto/problem/checkpoint.h"
#include "tests/fuzz/fuzz.h"

struct format {
    enum status (*read)(const struct input *input, struct checkpoint *checkpoint,
                        struct error *error);
    /* False when the format cannot hold it. */
    bool (*write)(struct output *output, const struct checkpoint *checkpoint);
    /* Reads what `write` wrote; NULL stands for `read`. */
    enum status (*read_back)(const struct input *input, struct checkpoint *checkpoint,
                             struct error *error);
};

void format_try(const struct format *format, const uint8_t *data, size_t size);

#endif
