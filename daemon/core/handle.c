#include "daemon/core/handle.h"

#include <stdbool.h>
#include <stdlib.h>

#include "proto/limits.h"

/* A handle is its serial number times LIMIT_HANDLES, plus its slot. */
struct handle_slot {
    struct object *object;
    uint64_t handle; /* Without an object, the next free slot. */
};

static bool grow(struct handles *handles)
{
    const uint32_t capacity = handles->capacity ? 2 * handles->capacity : 8;
    struct handle_slot *slots = realloc(handles->slots, capacity * sizeof *slots);
    if (!slots)
        return false;
    for (uint32_t i = handles->capacity; i < capacity; i++)
        slots[i] = (struct handle_slot){NULL, i + 1};
    handles->slots = slots;
    handles->first_free = handles->capacity;
    handles->capacity = capacity;
    return true;
}

enum status handles_add(struct handles *handles, struct object *object, uint64_t serial,
                        uint64_t *handle, struct error *error)
{
    if (handles->count == LIMIT_HANDLES)
        return failure(error, STATUS_QUOTA, "a session holds at most %d handles", LIMIT_HANDLES);
    if (object->kind == OBJECT_REGION && handles->region_count == LIMIT_REGIONS)
        return failure(error, STATUS_QUOTA, "a session holds at most %d regions", LIMIT_REGIONS);
    if (handles->count == handles->capacity && !grow(handles))
        return failure(error, STATUS_NO_MEMORY, "no memory for another handle");
    struct handle_slot *slot = &handles->slots[handles->first_free];
    *handle = serial * LIMIT_HANDLES + handles->first_free;
    handles->first_free = (uint32_t)slot->handle;
    *slot = (struct handle_slot){object_hold(object), *handle};
    handles->count++;
    handles->region_count += object->kind == OBJECT_REGION;
    return STATUS_OK;
}

struct object *handles_find(const struct handles *handles, uint64_t handle)
{
    const uint64_t index = handle % LIMIT_HANDLES;
    if (index >= handles->capacity || handles->slots[index].handle != handle)
        return NULL;
    return handles->slots[index].object;
}

void handles_remove(struct handles *handles, uint64_t handle)
{
    const uint32_t index = handle % LIMIT_HANDLES;
    struct object *object = handles->slots[index].object;
    handles->slots[index] = (struct handle_slot){NULL, handles->first_free};
    handles->first_free = index;
    handles->count--;
    handles->region_count -= object->kind == OBJECT_REGION;
    object_drop(object);
}

void handles_fini(struct handles *handles)
{
    for (uint32_t i = 0; i < handles->capacity; i++)
        if (handles->slots[i].object)
            object_drop(handles->slots[i].object);
    free(handles->slots);
    *handles = (struct handles){0};
}
