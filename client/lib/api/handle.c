#include "client/lib/api/handle.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/memory/sizes.h"

enum status handles_check_room(const struct handle_table *handles, struct error *error)
{
    if (handles->count < HANDLE_TABLE_SLOTS)
        return STATUS_OK;
    return failure(error, STATUS_QUOTA, "the connection has its limit of %d handles",
                   HANDLE_TABLE_SLOTS);
}

enum status handle_open(struct handle_table *handles, struct resident *resident, size_t member,
                        const struct array *array, uint64_t *number, struct error *error)
{
    static _Atomic uint64_t serial = 1; /* The process's, so another connection's finds nothing. */
    if (handles_check_room(handles, error))
        return STATUS_QUOTA;
    const size_t name_bytes = array ? strlen(array->name) + 1 : 0;
    struct handle *handle = malloc(sizeof *handle + name_bytes);
    if (!handle || !(*number = handle_table_add(handles, handle, atomic_fetch_add(&serial, 1)))) {
        free(handle);
        return out_of_memory(error);
    }
    *handle = (struct handle){.kind = array ? HANDLE_TENSOR : HANDLE_SET,
                              .member = (uint32_t)member,
                              .resident = resident};
    if (array) {
        handle->array = *array;
        handle->array.name = memcpy(handle->name, array->name, name_bytes);
    }
    resident->references++;
    return STATUS_OK;
}

const struct handle *handle_find(const struct handle_table *handles, enum handle_kind kind,
                                 uint64_t number, struct error *error)
{
    const struct handle *handle = handle_table_find(handles, number);
    if (handle && handle->kind == kind)
        return handle;
    error_format(error, STATUS_INVALID, "%" PRIu64 " is not an open %s of this connection", number,
                 kind == HANDLE_SET ? "set" : "tensor");
    return NULL;
}

static void destroy(void *handle)
{
    resident_drop(((struct handle *)handle)->resident);
    free(handle);
}

enum status handle_close(struct handle_table *handles, enum handle_kind kind, uint64_t number,
                         struct error *error)
{
    if (!handle_find(handles, kind, number, error))
        return STATUS_INVALID;
    destroy(handle_table_remove(handles, number));
    return STATUS_OK;
}

void handles_fini(struct handle_table *handles)
{
    handle_table_fini(handles, destroy);
}
