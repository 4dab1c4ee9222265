/* Names of tenants, sets and tensors: [TENANT/]SET[:TENSOR]. */
#ifndef PROTO_NAME_H
#define PROTO_NAME_H

#include <stddef.h>

#include "proto/base/error.h"
#include "proto/base/limits.h"

#define TENANT_SYSTEM "system"
#define TENANT_ANONYMOUS "anonymous"

struct set_name {
    char tenant[LIMIT_TENANT_NAME_BYTES + 1]; /* Empty for the caller's own. */
    char set[LIMIT_SET_NAME_BYTES + 1];
};

/* The length of the printable UTF-8 character at `start`, or 0. `length` is at least 1. */
size_t name_character_length(const char *start, size_t length);

/* Letters, digits, '_', '-' and '.', and it starts with neither of the last two. */
enum status name_check_tenant(const char *text, size_t length, struct error *error);

/* UTF-8 with no control characters. It may be empty. */
enum status name_check_tensor(const char *text, size_t length, struct error *error);

/* [TENANT/]SET, where SET is like a tensor's name but is not empty and has no '/' or ':'. In a full
 * name, then, the first ':' starts the tensor's. */
enum status name_parse_set(const char *text, size_t length, struct set_name *name,
                           struct error *error);

/* The same for a set that is loaded from a file, whose tenant can only be TENANT_SYSTEM. */
enum status name_parse_loaded(const char *text, size_t length, struct set_name *name,
                              struct error *error);

#endif
