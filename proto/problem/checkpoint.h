/* Named arrays in host memory: the content of a set, or of a safetensors file. */
#ifndef PROTO_CHECKPOINT_H
#define PROTO_CHECKPOINT_H

#include <stdbool.h>

#include "proto/base/error.h"
#include "proto/base/limits.h"
#include "proto/problem/element.h"

/* Row-major, with no gaps. */
struct shape {
    enum element type;
    int rank;
    int64_t sides[LIMIT_RANK];
};

/* Refuses an unknown type, a rank, side or size past the limits, and a part of a byte. */
enum status shape_check(const struct shape *shape, uint64_t *size_bytes, struct error *error);

struct array {
    char *name;
    struct shape shape;
    uint64_t offset_bytes, size_bytes; /* In the checkpoint's data, with no alignment. */
    uint32_t file; /* For a checkpoint with no data: the one of its files that the offset is in. */
};

/* Zero it, add the arrays, finish it, then map and fill its data. Mapping fixes its sizes. */
struct checkpoint {
    struct array *arrays;
    size_t count, capacity;
    uint64_t size_bytes;
    unsigned char *data;
    uint64_t most_bytes; /* What checkpoint_map may take; 0 for no limit. */

    /* Of a listing that follows the arrays' bytes in `data`; see listing.h. Usually 0. */
    uint64_t listing_bytes;
    size_t listed_count;
};

/* Checks the name and the shape, and places the array's bytes after those added before. */
enum status checkpoint_add(struct checkpoint *checkpoint, const char *name, size_t name_length,
                           const struct shape *shape, struct error *error);

/* Sorts the arrays by name, leaving their bytes where they are. Refuses a repeated name. */
enum status checkpoint_finish(struct checkpoint *checkpoint, struct error *error);

/* Gives it zeroed private memory, already touched; so it is slow. */
enum status checkpoint_map(struct checkpoint *checkpoint, struct error *error);

/* NULL when a finished checkpoint has no such array. */
const struct array *checkpoint_find(const struct checkpoint *checkpoint, const char *name);

void checkpoint_fini(struct checkpoint *checkpoint);

#endif
