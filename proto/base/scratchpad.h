/* Bytes that are reused from one message to the next. Start it zeroed. */
#ifndef PROTO_SCRATCHPAD_H
#define PROTO_SCRATCHPAD_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct scratchpad {
    uint8_t *data;
    size_t capacity_bytes;
};

static inline void scratchpad_fini(struct scratchpad *pad)
{
    free(pad->data);
    *pad = (struct scratchpad){0};
}

/* Growing loses the contents. False without memory. */
static inline bool scratchpad_reserve(struct scratchpad *pad, size_t size_bytes)
{
    if (pad->data && size_bytes <= pad->capacity_bytes)
        return true;
    free(pad->data);
    pad->capacity_bytes = size_bytes + size_bytes / 4 + 1024;
    pad->data = malloc(pad->capacity_bytes);
    return pad->data != NULL;
}

#endif
