/* The safetensors format: the header's length, a JSON header, then the tensors' bytes. */
#ifndef PROTO_FILES_SAFETENSORS_H
#define PROTO_FILES_SAFETENSORS_H

#include <jansson.h>

#include "proto/files/input.h"
#include "proto/files/output.h"
#include "proto/problem/checkpoint.h"

/* The format keeps the name "__metadata__" for itself. A tensor of that name is written under a
 * stand-in, which this key of the metadata records, and is read back under its own. */
#define SAFETENSORS_RESERVED "__metadata__"
#define SAFETENSORS_STAND_IN "gemmd.stand_in"

/* The format's own loader stops at 100 MB, but the state directory must hold any set. */
enum {
    SAFETENSORS_HEADER_LIMIT_BYTES = 1000 * LIMIT_SET_TENSORS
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
void safetensors_keep(struct safetensors *file, bool (*wanted)(const char *name, void *data),
                      void *data);

enum status safetensors_list(const struct safetensors *file, struct checkpoint *checkpoint,
                             struct error *error);
enum status safetensors_fill(const struct safetensors *file, struct checkpoint *checkpoint,
                             struct error *error);

/* In place of both: lists the tensors with their offsets in the file, which has that `number`. */
enum status safetensors_locate(const struct safetensors *file, uint32_t number,
                               struct checkpoint *checkpoint, struct error *error);

/* Checks an open file and reads it into a zeroed checkpoint, which the caller ends whatever the
 * result. `only` names the one tensor to read, or is NULL. */
enum status safetensors_read(struct safetensors *file, const char *only,
                             struct checkpoint *checkpoint, struct error *error);

/* The same from a file that is not yet open. */
enum status safetensors_load(const struct input *input, const char *only,
                             struct checkpoint *checkpoint, struct error *error);

/* Such as "BF16". */
const char *safetensors_type_name(enum element type);

/* All that comes before the data. The caller frees `bytes`. */
struct safetensors_header {
    char *bytes;
    size_t size_bytes;
};

/* For a finished checkpoint whose tensors lie at their offsets, and so may be unaligned. `metadata`
 * is keys and values in turn, at least one of each, ended by NULL. The header is padded to
 * `least_bytes`, a multiple of 8. */
enum status safetensors_header_create(const struct checkpoint *checkpoint,
                                      const char *const *metadata, size_t least_bytes,
                                      struct safetensors_header *header, struct error *error);

/* Writes a finished checkpoint with each tensor aligned, and no metadata. */
enum status safetensors_save(struct output *output, const struct checkpoint *checkpoint,
                             struct error *error);

#endif
