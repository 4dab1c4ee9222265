#include "daemon/core/session/handles.h"

#include <inttypes.h>

#include "daemon/core/session/session.h"

static enum status make_room(struct handles *handles, struct error *error)
{
    if (handles->table.count + handles->reserved_count == LIMIT_HANDLES)
        return failure(error, STATUS_QUOTA, "a session holds at most %d handles", LIMIT_HANDLES);
    if (!handle_table_reserve(&handles->table, handles->reserved_count + 1))
        return failure(error, STATUS_NO_MEMORY, "no memory for another handle");
    return STATUS_OK;
}

enum status handles_reserve(struct handles *handles, struct error *error)
{
    if (make_room(handles, error))
        return error->status;
    handles->reserved_count++;
    return STATUS_OK;
}

void handles_unreserve(struct handles *handles)
{
    handles->reserved_count--;
}

enum status handles_add(struct session *session, struct buffer *buffer, uint64_t *handle,
                        struct error *error)
{
    struct handles *handles = &session->handles;
    if (make_room(handles, error))
        return error->status;
    if (buffer->kind == BUFFER_REGION && handles->region_count == LIMIT_REGIONS)
        return failure(error, STATUS_QUOTA, "a session holds at most %d regions", LIMIT_REGIONS);
    *handle = handle_table_add(&handles->table, buffer, ++session->all->handle_serial);
    buffer_hold(buffer);
    handles->held_bytes[buffer->kind] += buffer->size_bytes;
    handles->region_count += buffer->kind == BUFFER_REGION;
    session->all->handle_count++;
    session->all->kept_bytes += buffer->kind == BUFFER_KEPT ? buffer->size_bytes : 0;
    return STATUS_OK;
}

enum status handles_remove(struct session *session, uint64_t handle, struct error *error)
{
    struct buffer *buffer = handle_table_remove(&session->handles.table, handle);
    if (!buffer)
        return failure(error, STATUS_NOT_FOUND, "this session has no handle %" PRIu64, handle);
    session->handles.region_count -= buffer->kind == BUFFER_REGION;
    session->handles.held_bytes[buffer->kind] -= buffer->size_bytes;
    session->all->handle_count--;
    session->all->kept_bytes -= buffer->kind == BUFFER_KEPT ? buffer->size_bytes : 0;
    buffer_drop(buffer);
    return STATUS_OK;
}

static void drop(void *buffer)
{
    buffer_drop(buffer);
}

void handles_remove_all(struct session *session)
{
    session->all->handle_count -= session->handles.table.count;
    session->all->kept_bytes -= session->handles.held_bytes[BUFFER_KEPT];
    handle_table_fini(&session->handles.table, drop);
}
