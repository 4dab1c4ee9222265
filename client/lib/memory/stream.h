/* A request's streams: the caller's matrices, packed end to end. They are copied a piece at a time,
 * straight between those matrices and the messages, and a piece may end anywhere. */
#ifndef CLIENT_LIB_MEMORY_STREAM_H
#define CLIENT_LIB_MEMORY_STREAM_H

#include "client/lib/memory/binding.h"
#include "proto/base/error.h"

struct crew;

enum {
    STREAM_ALIGN_BYTES = 16
};

/* Start it zeroed. */
struct streams {
    uint64_t input_bytes, sent_bytes;
    uint64_t output_bytes, received_bytes;
    const struct binding *next_input; /* The first that has not been wholly sent. */
    const struct binding *first_output;
    struct error *file_failure; /* Where the input has excerpts: what stream_read met with. */
};

/* Makes `matrix`, which is not empty, the binding's part of a stream, and gives the binding its
 * place and packed strides. An axis of stride 0 is packed once. The bindings lie in one array, and
 * are added in its order. An input starts at a multiple of `align_bytes`, and an output straight
 * after the last. */
void stream_add_input(struct streams *streams, struct binding *binding, const struct matrix *matrix,
                      uint64_t align_bytes);
void stream_add_output(struct streams *streams, struct binding *binding,
                       const struct matrix *matrix);

/* Copy the next bytes of the input out, and of the output in. */
void stream_read(struct streams *streams, uint8_t *to, uint64_t size_bytes);
void stream_write(struct streams *streams, const uint8_t *from, uint64_t size_bytes);

/* The same for a whole stream, of which nothing has been copied, with the crew's help. */
void stream_read_all(struct streams *streams, uint8_t *to, struct crew *crew);
void stream_write_all(struct streams *streams, const uint8_t *from, struct crew *crew);

/* Plain bytes as a matrix, however many. */
struct matrix stream_bytes(const void *data, uint64_t size_bytes);

#endif
