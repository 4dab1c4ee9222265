/* NumPy's .npy format: a magic string, a Python dict as its header, then one array's bytes. */
#ifndef PROTO_FILES_NPY_H
#define PROTO_FILES_NPY_H

#include "proto/files/input.h"
#include "proto/files/npy_header.h"
#include "proto/files/output.h"

#define NPY_MAGIC "\x93NUMPY"

/* Reads into a zeroed checkpoint, which the caller ends whatever the result. Its one array is named
 * "", and is row-major in the host's byte order however it was stored.
 *
 * NumPy saves bf16 and fp8 arrays as raw bytes, with no type. `raw_type` says which such a file
 * holds; with ELEMENT_NONE it is refused. */
enum status npy_read(const struct input *input, enum element raw_type,
                     struct checkpoint *checkpoint, struct error *error);

/* The same, but an array that is stored that way gets its offset in the file, and no data. */
enum status npy_locate(const struct input *input, enum element raw_type,
                       struct checkpoint *checkpoint, struct error *error);

/* False for bf16 and the floats of 8 bits or fewer. */
bool npy_has_type(enum element type);

void npy_write(struct output *output, const struct shape *shape, const void *data,
               size_t size_bytes);

/* The two steps of npy_read, for a file that can only be read in order. */
struct npy_stream {
    /* Reads all of the next `size_bytes`, which the file claims to have. */
    enum status (*read)(const struct npy_stream *stream, void *data, size_t size_bytes,
                        struct error *error);
    void *source;
    uint64_t size_bytes, offset_bytes;
};
enum status npy_read_header(struct npy_stream *stream, enum element raw_type,
                            struct npy_header *header, struct error *error);
enum status npy_read_data(struct npy_stream *stream, const struct npy_header *header,
                          unsigned char *data, struct error *error);

#endif
