/* The public structs that start with their size. A caller's may be an earlier release's, and so
 * shorter than ours, or a later one's. A field that one side lacks counts as zero. */
#ifndef CLIENT_LIB_API_SIZED_H
#define CLIENT_LIB_API_SIZED_H

#include <stddef.h>
#include <stdint.h>

#include "proto/base/error.h"

struct sized {
    const char *name;
    size_t first_bytes; /* In the release that brought it. */
    size_t known_bytes; /* In this one. */
};

extern const struct sized sized_options, sized_info, sized_file, sized_array, sized_set_info,
    sized_problem, sized_quantized, sized_layer, sized_lookup;

/* Whether the struct's size could be some release's. */
enum status sized_check_size(const struct sized *type, const void *given, struct error *error);

/* That, and that the fields past ours are zero. */
enum status sized_check(const struct sized *type, const void *given, struct error *error);

/* An array has the stride of its first size, which must have been checked. */
enum status sized_check_element(const struct sized *type, const void *array, size_t index,
                                struct error *error);

/* Gives the element as a whole struct of ours: itself, or else a copy in `spare`. */
const void *sized_read(const struct sized *type, const void *array, size_t index, void *spare);

/* Fills a checked struct of the caller's from ours, but for its size. */
void sized_fill(const struct sized *type, void *given, const void *known);

/* Flags grow too. */
enum status sized_check_flags(uint64_t flags, uint64_t known, struct error *error);

#endif
