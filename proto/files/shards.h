/* A checkpoint in several safetensors files, with an index that names them and their tensors. */
#ifndef PROTO_FILES_SHARDS_H
#define PROTO_FILES_SHARDS_H

#include "proto/files/input.h"
#include "proto/problem/checkpoint.h"

/* Reads the shards that lie beside `index_path`, as safetensors_read does one file.
 *
 * As in transformers, the index only says which files count. All their tensors are read, and one
 * that several hold comes from the last by name. Every tensor of the index must be in some shard.
 * With a `locator`, which may be NULL, only one shard is open at a time.
 */
enum status shards_read(const struct input *index, const char *index_path, const char *only,
                        warning_function *warn, struct locator *locator,
                        struct checkpoint *checkpoint, struct error *error);

#endif
