/* Bytes that are reused from one message to the next. Start it zeroed; free `data`. */
#ifndef CLIENT_LIB_BUFFER_H
#define CLIENT_LIB_BUFFER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct buffer {
    uint8_t *data;
    size_t capacity_bytes;
};

/* Growing loses the contents. */
static inline bool buffer_reserve(struct buffer *buffer, size_t size_bytes)
{
    if (buffer->data && size_bytes <= buffer->capacity_bytes)
        return true;
    free(buffer->data);
    buffer->capacity_bytes = size_bytes + size_bytes / 4 + 1024;
    buffer->data = malloc(buffer->capacity_bytes);
    return buffer->data != NULL;
}

#endif
