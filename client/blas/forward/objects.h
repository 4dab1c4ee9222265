/* The program and the libraries that are loaded into it, as ELF objects. Any thread may call these.
 */
#ifndef CLIENT_BLAS_FORWARD_OBJECTS_H
#define CLIENT_BLAS_FORWARD_OBJECTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct object {
    char *path; /* Empty for the program. */
    uintptr_t start, end;
    /* The object whose dlopen brought this one in, which may be itself. What came with a root
     * follows it in the list. */
    size_t root;
};

/* A word in which the loader has put a symbol's address. */
struct import {
    size_t object;
    void **word;
    void *function;
};

/* A copy, in the order of loading. With no memory, it lacks some of what it should hold. */
struct objects {
    struct object *all;
    size_t count;
    struct import *imports;
    size_t import_count;
};

/* Takes the imports for which `wanted` holds: of every object, or, given an address in a root, of
 * those that came with it. `wanted` may not call the loader. */
void objects_init(struct objects *objects, bool (*wanted)(const void *function), const void *root);
void objects_fini(struct objects *objects);

/* NULL if none holds the address. */
const struct object *objects_find(const struct objects *objects, const void *address);

/* Makes the import another function's, unless it has changed or been unloaded since. */
void import_redirect(const struct import *import, void *function);

#endif
