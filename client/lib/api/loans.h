/* What is exported for the Python package of the same release alone, and is no part of the C API:
 * chiefly, memory for its results. */
#ifndef CLIENT_LIB_API_LOANS_H
#define CLIENT_LIB_API_LOANS_H

#include "client/include/gemmd.h"

struct loan;

#pragma GCC visibility push(default)

/* Memory that the daemon uses in place for now, and `*loan`; or NULL, with `*loan` unchanged. It
 * never waits for the daemon. The memory is private after a fork, and outlasts the connection. */
void *gemmd_private_borrow(gemmd *connection, size_t size_bytes, struct loan **loan);

/* Once no call uses the memory. NULL is allowed. */
void gemmd_private_return(struct loan *loan);

/* 1 if there is a session, and its daemon takes a batch as one problem. It never waits. */
int gemmd_private_takes_batches(gemmd *connection);

#pragma GCC visibility pop

#endif
