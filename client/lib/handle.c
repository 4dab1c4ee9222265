/* A handle's number is its slot below a serial number that the whole process shares. So a freed
 * handle, or another connection's, never matches what is in the slot. */
#include "client/lib/handle.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "client/lib/session.h"
#include "client/lib/wait.h"

#define MAX_SLOTS (UINT64_C(1) << 20)

struct resident *resident_create(struct gemmd *connection, uint64_t handle)
{
    struct resident *resident = malloc(sizeof *resident);
    if (resident)
        *resident = (struct resident){
            .references = 1, .handle = handle, .generation = connection->generation};
    else
        request_close_handle(connection, handle, REQUEST_LAST);
    return resident;
}

void resident_drop(struct gemmd *connection, struct resident *resident)
{
    if (--resident->references > 0)
        return;
    if (resident->generation == connection->generation)
        request_close_handle(connection, resident->handle, REQUEST_LAST);
    checkpoint_fini(&resident->contents);
    free(resident);
}

static enum status take_slot(struct handles *handles, size_t *slot, struct error *error)
{
    if (handles->first_free) {
        *slot = handles->first_free - 1;
        handles->first_free = handles->slots[*slot].member;
        return STATUS_OK;
    }
    if (handles->count == MAX_SLOTS)
        return failure(error, STATUS_QUOTA, "the connection has its limit of %" PRIu64 " handles",
                       MAX_SLOTS);
    if (handles->count == handles->capacity) {
        const size_t capacity = 2 * handles->capacity + 8;
        struct handle *slots = reallocarray(handles->slots, capacity, sizeof *slots);
        if (!slots)
            return out_of_memory(error);
        handles->slots = slots;
        handles->capacity = capacity;
    }
    *slot = handles->count++;
    return STATUS_OK;
}

enum status handle_open(struct gemmd *connection, enum handle_kind kind, struct resident *resident,
                        size_t member, uint64_t *number, struct error *error)
{
    static _Atomic uint64_t serial = 1;
    size_t slot;
    const enum status status = take_slot(&connection->handles, &slot, error);
    if (status)
        return status;
    *number = atomic_fetch_add(&serial, 1) * MAX_SLOTS + slot;
    connection->handles.slots[slot] = (struct handle){*number, kind, (uint32_t)member, resident};
    resident->references++;
    return STATUS_OK;
}

enum status handle_find(const struct gemmd *connection, enum handle_kind kind, uint64_t number,
                        struct handle *handle, struct error *error)
{
    const struct handles *handles = &connection->handles;
    const size_t slot = number % MAX_SLOTS;
    if (number == 0 || slot >= handles->count || handles->slots[slot].number != number ||
        handles->slots[slot].kind != kind)
        return failure(error, STATUS_INVALID, "%" PRIu64 " is not an open %s of this connection",
                       number, kind == HANDLE_SET ? "set" : "tensor");
    *handle = handles->slots[slot];
    return STATUS_OK;
}

enum status handle_close(struct gemmd *connection, enum handle_kind kind, uint64_t number,
                         struct error *error)
{
    struct handles *handles = &connection->handles;
    struct handle handle;
    const enum status status = handle_find(connection, kind, number, &handle, error);
    if (status)
        return status;
    handles->slots[number % MAX_SLOTS] = (struct handle){.member = handles->first_free};
    handles->first_free = (uint32_t)(number % MAX_SLOTS) + 1;
    resident_drop(connection, handle.resident);
    wait_send(connection);
    return STATUS_OK;
}

void handles_fini(struct gemmd *connection)
{
    struct handles *handles = &connection->handles;
    for (size_t slot = 0; slot < handles->count; slot++)
        if (handles->slots[slot].number)
            resident_drop(connection, handles->slots[slot].resident);
    free(handles->slots);
    *handles = (struct handles){0};
}
