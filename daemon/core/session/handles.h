/* The buffers that a session holds by handle. */
#ifndef DAEMON_CORE_SESSION_HANDLES_H
#define DAEMON_CORE_SESSION_HANDLES_H

#include "daemon/core/memory/buffer.h"
#include "proto/base/handle_table.h"

struct session;

struct handles {
    struct handle_table table;
    uint32_t region_count;
    uint32_t reserved_count;
    uint64_t held_bytes[BUFFER_KIND_COUNT];
};

/* Keeps room for one handle, so that a handles_add right after handles_unreserve cannot fail. */
enum status handles_reserve(struct handles *handles, struct error *error);
void handles_unreserve(struct handles *handles);

/* Holds the buffer. */
enum status handles_add(struct session *session, struct buffer *buffer, uint64_t *handle,
                        struct error *error);

/* NULL for a handle that is not this session's. */
static inline struct buffer *handles_find(const struct handles *handles, uint64_t handle)
{
    return handle_table_find(&handles->table, handle);
}

enum status handles_remove(struct session *session, uint64_t handle, struct error *error);
void handles_remove_all(struct session *session);

#endif
