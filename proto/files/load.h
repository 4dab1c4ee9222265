/* Loads tensors from whatever a path holds, known by its content and not by its name. */
#ifndef PROTO_FILES_LOAD_H
#define PROTO_FILES_LOAD_H

#include "proto/files/input.h"
#include "proto/problem/checkpoint.h"

struct load_options {
    const char *only;      /* The one tensor to read, or NULL for all. */
    enum element raw_type; /* See npy_read. */
    warning_function *warn;
    uint64_t most_bytes; /* A larger one is refused before it is read; 0 for no limit. */

    /* With this the checkpoint gets no data, unless it has to be unpacked or reordered. It does
     * not go with `only`. */
    struct locator *locator;

    /* Reads a file in none of the formats below, as npy_read does. NULL refuses it. */
    enum status (*read_other)(const struct input *input, const struct load_options *options,
                              struct checkpoint *checkpoint, struct error *error);
    const void *context;
};

/* `path` is a safetensors file, a sharded checkpoint's index, a model's folder, a .npz file, or a
 * .npy file, whose tensor is named "". `options` may be NULL. On success the checkpoint is finished
 * and filled, and has at least one tensor. On failure it is empty, and the message has the path. */
enum status load_checkpoint(const char *path, const struct load_options *options,
                            struct checkpoint *checkpoint, struct error *error);

#endif
