/* Between libgemmd's types and ours. */
#ifndef CLIENT_CLI_CALLS_LIBRARY_H
#define CLIENT_CLI_CALLS_LIBRARY_H

#include <gemmd.h>

#include "proto/problem/checkpoint.h"

/* Passes on the result of a library function, with its message. */
enum status library_check(gemmd_status status, struct error *error);

/* `name` lasts as long as the handle, and may be NULL. */
enum status library_describe(gemmd *connection, gemmd_tensor tensor, struct shape *shape,
                             const char **name, struct error *error);

#endif
