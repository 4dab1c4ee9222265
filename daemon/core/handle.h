/* What a session holds by handle: regions, tensors and sets. Each is counted, so that work which is
 * under way keeps it after the handle has gone. */
#ifndef DAEMON_CORE_HANDLE_H
#define DAEMON_CORE_HANDLE_H

#include <stdint.h>

#include "proto/error.h"

struct object {
    enum object_kind {
        OBJECT_REGION,
        OBJECT_TENSOR,
        OBJECT_SET
    } kind;
    uint64_t references;
    void (*destroy)(struct object *object);
};

static inline struct object *object_hold(struct object *object)
{
    object->references++;
    return object;
}

static inline void object_drop(struct object *object)
{
    if (--object->references == 0)
        object->destroy(object);
}

/* Starts zeroed. */
struct handles {
    struct handle_slot *slots;
    uint32_t capacity, count;
    uint32_t first_free;
    uint32_t region_count;
};

/* Holds the object. `serial` must be new in this daemon, so that no handle ever comes back. */
enum status handles_add(struct handles *handles, struct object *object, uint64_t serial,
                        uint64_t *handle, struct error *error);

/* NULL for a handle that is not this table's. */
struct object *handles_find(const struct handles *handles, uint64_t handle);

/* The handle must be this table's. */
void handles_remove(struct handles *handles, uint64_t handle);

void handles_fini(struct handles *handles);

#endif
