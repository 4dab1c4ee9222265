#include "client/blas/forward/binding.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "client/blas/forward/scope.h"

/* A caller that has no import to redirect, since it got the exported entry from dlsym. */
struct visitor {
    const struct routine *routine;
    const void *return_address;
    void *target;
    /* One visit may only mean that another thread has redirected the import first. */
    bool came_back;
};

enum {
    VISITORS = 8
};

static struct routine *const *all_routines;
static uintptr_t lowest_export = UINTPTR_MAX, highest_export;
static _Thread_local struct visitor visitors[VISITORS];
static _Thread_local unsigned visitor_count;

void binding_init(struct routine *const *routines)
{
    for (all_routines = routines; *routines; routines++) {
        lowest_export = MIN(lowest_export, (uintptr_t)(*routines)->exported);
        highest_export = MAX(highest_export, (uintptr_t)(*routines)->exported);
    }
}

static struct routine *routine_exported_as(const void *function)
{
    struct routine *const *routine = all_routines;
    while (*routine && (*routine)->exported != function)
        routine++;
    return *routine;
}

/* This is asked of every import of every library. */
static bool is_exported(const void *function)
{
    return (uintptr_t)function >= lowest_export && (uintptr_t)function <= highest_export &&
           routine_exported_as(function);
}

/* An entry is free again once its BLAS has been unloaded. */
static void *entry_for(struct routine *routine, void *target)
{
    for (int i = 0; i < ROUTINE_LIBRARIES; i++)
        if (routine->targets[i] == target)
            return routine->entries[i];
    for (int i = 0; i < ROUTINE_LIBRARIES; i++) {
        void *old = routine->targets[i];
        Dl_info unused;
        if ((!old || !dladdr(old, &unused)) &&
            atomic_compare_exchange_strong(&routine->targets[i], &old, target))
            return routine->entries[i];
    }
    return target;
}

/* Gives the target of an import of `called`, if there is one: the caller's own for choice. */
static void *redirect_imports(const struct objects *objects, const struct routine *called,
                              const struct object *caller)
{
    void *found = NULL;
    for (size_t i = 0; i < objects->import_count; i++) {
        const struct import *import = &objects->imports[i];
        const struct object *object = &objects->all[import->object];
        struct routine *routine = routine_exported_as(import->function);
        void *target = scope_find(objects, object, routine->name);
        if (!target)
            continue;
        import_redirect(import, entry_for(routine, target));
        if (routine == called && (!found || object == caller))
            found = target;
    }
    return found;
}

/* Only a root has an effect. It is initialised last, so looking into it starts no constructor
 * before its time. */
void binding_note_load(const void *address)
{
    int number = errno;
    struct objects objects;
    objects_init(&objects, is_exported, address);
    redirect_imports(&objects, NULL, NULL);
    objects_fini(&objects);
    errno = number;
}

static struct visitor *find_visitor(const struct routine *routine, const void *return_address)
{
    for (struct visitor *visitor = visitors; visitor < visitors + VISITORS; visitor++)
        if (visitor->routine == routine && visitor->return_address == return_address)
            return visitor;
    return NULL;
}

void *binding_resolve(struct routine *routine, const void *return_address)
{
    struct visitor *visitor = find_visitor(routine, return_address);
    if (visitor && visitor->came_back)
        return visitor->target;
    int number = errno;
    struct objects objects;
    objects_init(&objects, is_exported, NULL);
    void *target = redirect_imports(&objects, routine, objects_find(&objects, return_address));
    if (!target && (target = scope_find_any(&objects, return_address, routine->name)))
        *(visitor ? visitor : &visitors[visitor_count++ % VISITORS]) =
            (struct visitor){routine, return_address, target, .came_back = visitor != NULL};
    objects_fini(&objects);
    errno = number;
    return target;
}
