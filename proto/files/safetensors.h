/* The safetensors format: the header's length, a JSON header, then the tensors' bytes. */
#ifndef PROTO_FILES_SAFETENSORS_H
#define PROTO_FILES_SAFETENSORS_H

#include <jansson.h>

#include "proto/checkpoint.h"
#include "proto/files/input.h"
#include "proto/files/output.h"

/* The format keeps the name "__metadata__" for itself. A tensor of that name is written under a
 * stand-in, which this key of the metadata records, and is read back under its own. */
#define SAFETENSORS_RESERVED "__metadata__"
#define SAFETENSORS_STAND_IN "gemmd.stand_in"

enum {
    SAFETENSORS_HEADER_LIMIT_BYTES = 32 << 20
};

/* Open it, list it in a checkpoint, finish and map that, then fill it. Several files may share one
 * checkpoint. safetensors_read does all of that for one. */
struct safetensors {
    struct input input; /* Borrowed. */
    uint64_t data_offset_bytes;
    json_t *tensors;  /* By name. */
    json_t *metadata; /* May be NULL. */
};

/* Parses the header, but judges no tensor. Call safetensors_fini whatever the result. */
enum status safetensors_open(struct safetensors *file, const struct input *input,
                             struct error *error);
void safetensors_fini(struct safetensors *file);

/* NULL when there is no such text. */
const char *safetensors_metadata(const struct safetensors *file, const char *key);

/* Checks that the tensors' bytes tile the rest of the file. Do this before any is dropped. */
enum status safetensors_check(const struct safetensors *file, struct error *error);

/* Forgets every tensor for which `wanted` is false, so that its type and size do not matter. */
void safetensors_keep(struct safetensors *file, bool (*wanted)(const char *name, const void *data),
                      const void *data);

enum status safetensors_list(const struct safetensors *file, struct checkpoint *checkpoint,
                             struct error *error);
enum status safetensors_fill(const struct safetensors *file, struct checkpoint *checkpoint,
                             struct error *error);

/* Checks an open file and reads it into a zeroed checkpoint, which the caller ends whatever the
 * result. `only` names the one tensor to read, or is NULL. */
enum status safetensors_read(struct safetensors *file, const char *only,
                             struct checkpoint *checkpoint, struct error *error);

/* The same from a file that is not yet open. */
enum status safetensors_load(const struct input *input, const char *only,
                             struct checkpoint *checkpoint, struct error *error);

/* Such as "BF16". */
const char *safetensors_type_name(enum element type);

/* All that comes before the data of a finished checkpoint. `metadata` is keys and values in turn,
 * ended by NULL. The caller frees `bytes`. */
struct safetensors_header {
    char *bytes;
    size_t size_bytes;
};
enum status safetensors_header_create(const struct checkpoint *checkpoint,
                                      const char *const *metadata,
                                      struct safetensors_header *header, struct error *error);

void safetensors_write(struct output *output, const struct safetensors_header *header,
                       const struct checkpoint *checkpoint);

/* Both steps, with no metadata. */
enum status safetensors_save(struct output *output, const struct checkpoint *checkpoint,
                             struct error *error);

#endif
