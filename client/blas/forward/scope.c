/* The loader looks in the global scope first, and then in the root that brought the object in and
 * in all that this root needs. */
#include "client/blas/forward/scope.h"

#include <dlfcn.h>

/* A failure must not stay behind for the program's next dlerror. */
static void *cleared(void *result)
{
    if (!result)
        dlerror();
    return result;
}

static void *find_from(const struct objects *objects, const char *path, int flags, const char *name)
{
    static const char ours;
    void *library = cleared(dlopen(path, RTLD_LAZY | flags));
    if (!library)
        return NULL;
    void *function = cleared(dlsym(library, name));
    dlclose(library);
    return objects_find(objects, function) == objects_find(objects, &ours) ? NULL : function;
}

static void keep_loaded(const struct objects *objects, const void *function)
{
    const struct object *owner = objects_find(objects, function);
    if (owner && owner->root != 0)
        cleared(dlopen(owner->path, RTLD_LAZY | RTLD_NOLOAD));
}

void *scope_find(const struct objects *objects, const struct object *object, const char *name)
{
    void *global = cleared(dlsym(RTLD_NEXT, name));
    const char *root = objects->all[object->root].path;
    void *local = *root ? find_from(objects, root, RTLD_NOLOAD, name) : NULL;
    if (!global || global == local)
        return local;
    /* The object does not need that library, so nothing else would keep it. */
    keep_loaded(objects, global);
    return global;
}

void *scope_find_any(const struct objects *objects, const void *caller, const char *name)
{
    const struct object *object = objects_find(objects, caller);
    void *function = cleared(dlsym(RTLD_NEXT, name));
    if (!function && object)
        function = scope_find(objects, object, name);
    for (size_t i = 1; !function && i < objects->count; i++)
        if (objects->all[i].root == i)
            function = find_from(objects, objects->all[i].path, RTLD_NOLOAD, name);
    if (!function) /* The program was linked with this library as its only BLAS. */
        function = find_from(objects, "libblas.so.3", RTLD_NODELETE, name);
    keep_loaded(objects, function);
    return function;
}
