/* Spares a session from sending a long list of weights with every layer.
 *
 * The first time that it sends one, it also asks the daemon to keep the description. Once that has
 * a handle, any request with just the same description sends the handle instead. Those that were
 * used least recently are closed to make room.
 */
#ifndef CLIENT_LIB_SESSION_MEMO_H
#define CLIENT_LIB_SESSION_MEMO_H

#include "client/lib/session/queue.h"
#include "proto/base/hash_table.h"
#include "proto/base/scratchpad.h"

enum {
    MEMO_LEAST_VIEWS = 8 /* A shorter list is not worth it. */
};

struct memo {
    struct queue *queue;
    struct hash_table table; /* It has no buckets until the first is kept. */
    struct list weights;     /* Least recently used first. */
    size_t size_bytes;
    struct scratchpad pad;
};

void memo_init(struct memo *memo, struct queue *queue);

/* Once all the session's requests have ended. */
void memo_fini(struct memo *memo);

/* For the first of the queue, once its places are final. It may queue requests of its own. Without
 * memory, it leaves the request as it is. */
void memo_shorten(struct memo *memo, struct request *request);

#endif
