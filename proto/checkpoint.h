/* Named arrays in host memory: the content of a set, or of a safetensors file. */
#ifndef PROTO_CHECKPOINT_H
#define PROTO_CHECKPOINT_H

#include <stdbool.h>

#include "proto/element.h"
#include "proto/error.h"
#include "proto/limits.h"

/* Row-major, with no gaps. */
struct shape {
    enum element type;
    int rank;
    int64_t sides[LIMIT_RANK];
};

/* Refuses an unknown type, and a rank, side or size past the limits. */
enum status shape_check(const struct shape *shape, uint64_t *size_bytes, struct error *error);

struct array {
    char *name;
    struct shape shape;
    uint64_t offset_bytes, size_bytes; /* In the checkpoint's data, with no alignment. */
};

/* Zero it, add the arrays, finish it, then map and fill its data. */
struct checkpoint {
    struct array *arrays;
    size_t count, capacity;
    uint64_t size_bytes;
    unsigned char *data;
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
