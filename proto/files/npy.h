/* NumPy's .npy format: a magic string, a Python dict as its header, then one array's bytes. */
#ifndef PROTO_FILES_NPY_H
#define PROTO_FILES_NPY_H

#include "proto/checkpoint.h"
#include "proto/files/input.h"
#include "proto/files/output.h"

#define NPY_MAGIC "\x93NUMPY"

/* Reads into a zeroed checkpoint, which the caller ends whatever the result. Its one array is named
 * "", and is row-major in the host's byte order however it was stored.
 *
 * NumPy saves bf16 and fp8 arrays as raw bytes, with no type. `raw_type` says which such a file
 * holds; with ELEMENT_NONE it is refused. */
enum status npy_read(const struct input *input, enum element raw_type,
                     struct checkpoint *checkpoint, struct error *error);

/* False for bf16 and fp8. */
bool npy_has_type(enum element type);

void npy_write(struct output *output, const struct shape *shape, const void *data,
               size_t size_bytes);

/* What npy_read makes of the header's text. */
struct npy_header {
    char descr[16]; /* Such as "<f4". */
    bool fortran_order;
    struct shape shape; /* But for its type. */
};
enum status npy_header_parse(const char *text, size_t length, struct npy_header *header,
                             struct error *error);

#endif
