/* Looks a function up as the loader would if this library were absent. Any thread may call these.
 * They give NULL when there is none. */
#ifndef CLIENT_BLAS_FORWARD_SCOPE_H
#define CLIENT_BLAS_FORWARD_SCOPE_H

#include "client/blas/forward/objects.h"

/* The function that `name` means to the object, which it lasts as long as. */
void *scope_find(const struct objects *objects, const struct object *object, const char *name);

/* For a caller that has not imported the name: its own, or else any library's, or else the
 * system's. The function is never unloaded. */
void *scope_find_any(const struct objects *objects, const void *caller, const char *name);

#endif
