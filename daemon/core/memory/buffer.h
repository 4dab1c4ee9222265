/* A buffer is memory that a plan's slot can lie in. What is true of each kind is in one table. */
#ifndef DAEMON_CORE_MEMORY_BUFFER_H
#define DAEMON_CORE_MEMORY_BUFFER_H

#include "daemon/core/memory/tenant.h"
#include "proto/problem/checkpoint.h"

enum buffer_kind {
    BUFFER_STREAM, /* A request's input or output, which travels in messages. */
    BUFFER_REGION,
    BUFFER_TENSOR,
    BUFFER_MEMBER,  /* One of a set's tensors. */
    BUFFER_SCRATCH, /* A run's own, on the device... */
    BUFFER_NOTES,   /* ...or pinned, for what the device tells the core. */
    BUFFER_KEPT,    /* Not memory, but a description of a weight, which a handle stands for. */
    BUFFER_KIND_COUNT
};

struct buffer_traits {
    const char *name; /* In messages. */
    bool on_device;   /* Products use it in place. Any other is copied over the bus. */
    bool writable;
    bool ordered; /* Runs take turns on it, in the order sent. */
    bool exposed; /* Its client sees each byte as it is written, even if the request then fails. */
};

extern const struct buffer_traits buffer_traits[BUFFER_KIND_COUNT];

/* What a handle stands for: a region, a tensor, or all the members of a set. It is counted, so that
 * work which is under way keeps it after the handle has gone. */
struct buffer {
    enum buffer_kind kind;
    uint64_t references;
    void (*destroy)(struct buffer *buffer);
    char *data;
    uint64_t size_bytes;
};

static inline struct buffer *buffer_hold(struct buffer *buffer)
{
    buffer->references++;
    return buffer;
}

static inline void buffer_drop(struct buffer *buffer)
{
    if (--buffer->references == 0)
        buffer->destroy(buffer);
}

#endif
