#include "client/blas/next.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct loaded_object {
    int skip;
    char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct loaded_object *object = context;
    if (object->skip-- > 0)
        return 0;
    snprintf(object->path, sizeof(object->path), "%s", info->dlpi_name);
    return 1;
}

static bool is_ours(void *function)
{
    static const char marker;
    Dl_info theirs, ours;
    return dladdr(function, &theirs) && dladdr(&marker, &ours) &&
           theirs.dli_fbase == ours.dli_fbase;
}

/* A library that has the function stays open, so that the function cannot be unloaded. */
static void *find_in(const char *path, int flags, const char *name)
{
    void *library = dlopen(path, RTLD_LAZY | flags);
    if (!library)
        return NULL;
    void *function = dlsym(library, name);
    if (function && !is_ours(function))
        return function;
    dlclose(library);
    return NULL;
}

/* RTLD_NEXT does not see what was loaded with RTLD_LOCAL, as Python loads its modules. dlopen can
 * deadlock inside dl_iterate_phdr, so each object's path is fetched by a walk of its own. */
static void *find_among_loaded(const char *name)
{
    for (int index = 0;; index++) {
        struct loaded_object object = {.skip = index};
        if (!dl_iterate_phdr(copy_path, &object))
            return NULL;
        void *function = find_in(object.path, RTLD_NOLOAD, name);
        if (function)
            return function;
    }
}

static void *find(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    if (!function)
        function = find_among_loaded(name);
    if (!function) /* The program was linked with this library as its only BLAS. */
        function = find_in("libblas.so.3", RTLD_LOCAL, name);
    if (!function) {
        fprintf(stderr, "gemmd_blas: cannot compute %s: no other BLAS has it\n", name);
        abort();
    }
    return function;
}

void *next_function(struct next *next)
{
    void *function = atomic_load_explicit(&next->function, memory_order_acquire);
    if (!function) {
        function = find(next->name);
        atomic_store_explicit(&next->function, function, memory_order_release);
    }
    return function;
}
