/* What products and sets need of tensors. */
#ifndef CLIENT_LIB_TENSOR_H
#define CLIENT_LIB_TENSOR_H

#include "client/lib/connection.h"

/* Checks the type and shape of an array whose struct has been checked. */
enum status tensor_read_shape(const gemmd_array *array, struct shape *shape, uint64_t *size_bytes,
                              struct error *error);

/* Gives an operand a place in a tensor of the present session. */
void tensor_place(struct request *request, struct operand *operand, const struct handle *tensor,
                  uint64_t offset_bytes, enum access access);

/* For a write that the library refuses itself: later reads fail, as if the daemon had refused it.
 * Does nothing unless `view` is in a writable tensor of the present session. */
void tensor_fail_write(struct gemmd *connection, const gemmd_view *view);

#endif
