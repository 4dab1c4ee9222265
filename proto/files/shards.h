/* A checkpoint in several safetensors files, with an index that says which holds each tensor. */
#ifndef PROTO_FILES_SHARDS_H
#define PROTO_FILES_SHARDS_H

#include "proto/checkpoint.h"
#include "proto/files/input.h"

/* Reads the shards that lie beside `index_path`, as safetensors_read does one file. Every tensor of
 * the index must be in its shard. One that a shard holds and the index omits is read too. */
enum status shards_read(const struct input *index, const char *index_path, const char *only,
                        struct checkpoint *checkpoint, struct error *error);

#endif
