/* Arrays' names and shapes as plain bytes, for a set that has too many for one message. Each entry
 * is a name with its NUL, then the type, the rank and the sides as 64-bit little-endian numbers. */
#ifndef PROTO_PROBLEM_LISTING_H
#define PROTO_PROBLEM_LISTING_H

#include "proto/problem/checkpoint.h"

enum {
    LISTING_ENTRY_BYTES = LIMIT_TENSOR_NAME_BYTES + 1 + 8 * (2 + LIMIT_RANK) /* At most. */
};

size_t listing_entry_bytes(const char *name, int rank);

/* Gives the end of the entry. */
char *listing_write(char *to, const char *name, const struct shape *shape);

/* Gives its arrays to a checkpoint that has only its sizes, and finishes it. The
 * listing must describe `listed_count` arrays of `size_bytes` in all. */
enum status listing_read(struct checkpoint *checkpoint, const char *listing, struct error *error);

#endif
