/* A request's streams: the caller's matrices, packed end to end. They are copied a piece at a time,
 * straight between those matrices and the messages, and a piece may end anywhere. */
#ifndef CLIENT_LIB_STREAM_H
#define CLIENT_LIB_STREAM_H

#include "client/lib/request.h"

enum {
    STREAM_ALIGN_BYTES = 16
};

/* Makes `matrix`, which is not empty, the operand's part of a stream, and gives the operand its
 * place and packed strides. An axis of stride 0 is packed once. Inputs are added in the order of
 * the operands, each at a multiple of `align_bytes`. */
void stream_add_input(struct request *request, struct operand *operand, const struct matrix *matrix,
                      uint64_t align_bytes);
void stream_set_output(struct request *request, struct operand *operand,
                       const struct matrix *matrix);

/* Copy the next bytes of the input out, and of the output in. */
void stream_read(struct request *request, uint8_t *to, uint64_t size_bytes);
void stream_write(struct request *request, const uint8_t *from, uint64_t size_bytes);

/* Plain bytes as a matrix, however many. */
struct matrix stream_bytes(const void *data, uint64_t size_bytes);

static inline uint64_t round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

#endif
