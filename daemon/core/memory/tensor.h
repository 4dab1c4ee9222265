/* An anonymous tensor. A write that fails leaves damage, and reads fail until it is overwritten. */
#ifndef DAEMON_CORE_MEMORY_TENSOR_H
#define DAEMON_CORE_MEMORY_TENSOR_H

#include "daemon/core/memory/buffer.h"
#include "daemon/core/memory/damage.h"
#include "daemon/core/memory/vault.h"

/* The two lines in which runs wait their turn on it; see run/order.h. */
enum line {
    LINE_LAUNCH,
    LINE_END,
    LINE_COUNT
};

struct tensor {
    struct buffer buffer;
    struct vault *vault;
    struct allotment memory;
    struct list lines[LINE_COUNT];
    uint64_t read_stage, write_stage; /* The first in which the next in line may do each. */
    struct damage damage;
};

static inline struct tensor *tensor_of_buffer(const struct buffer *buffer)
{
    return container_of(buffer, struct tensor, buffer);
}

/* It has no memory yet. NULL when there is none for the struct. The caller holds one reference. */
struct tensor *tensor_create(struct vault *vault, uint64_t size_bytes);
enum verdict tensor_allot(struct tensor *tensor, struct tenant *tenant, struct error *error);

static inline bool tensor_is_damaged(const struct tensor *tensor)
{
    return !damage_is_empty(&tensor->damage);
}

/* Records how a write ended. `view` has no address, and starts `offset_bytes` into the tensor. */
void tensor_note_write(struct tensor *tensor, const struct matrix *view, uint64_t offset_bytes,
                       bool failed);

#endif
