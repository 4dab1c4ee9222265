/* What sets need of tensors. */
#ifndef CLIENT_LIB_API_TENSOR_H
#define CLIENT_LIB_API_TENSOR_H

#include "client/include/gemmd.h"
#include "proto/problem/checkpoint.h"

/* Checks the type and shape of a whole array. */
enum status tensor_read_shape(const gemmd_array *array, struct shape *shape, uint64_t *size_bytes,
                              struct error *error);

#endif
