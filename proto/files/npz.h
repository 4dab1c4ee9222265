/* NumPy's .npz format: a zip archive of .npy files, which may be compressed. */
#ifndef PROTO_FILES_NPZ_H
#define PROTO_FILES_NPZ_H

#include "proto/files/input.h"
#include "proto/problem/checkpoint.h"

/* Of any zip archive. */
#define NPZ_MAGIC "PK\x03\x04"
#define NPZ_EMPTY_MAGIC "PK\x05\x06"

/* Reads each member as npy_read does, under its name less ".npy". `only` names the one to read,
 * whatever the others hold, or is NULL. */
enum status npz_read(const struct input *input, const char *only, enum element raw_type,
                     struct checkpoint *checkpoint, struct error *error);

#endif
