/* Reading and writing tensors. */
#ifndef CLIENT_LIB_API_TRANSFER_H
#define CLIENT_LIB_API_TRANSFER_H

#include "client/lib/api/connection.h"

struct transfer {
    gemmd_tensor tensor;
    enum access access; /* To the tensor. */
    uint64_t offset_bytes, size_bytes;
    const void *data;
};

/* A whole call, as in submit.h. */
enum status transfer_run(gemmd *connection, const struct transfer *transfer, gemmd_call **given,
                         struct error *error);

/* For a write that the library refuses itself: later reads fail, as if the daemon had refused it.
 * Does nothing unless `view` is in a writable tensor of the present session. */
void transfer_fail_write(gemmd *connection, const gemmd_view *view);

#endif
