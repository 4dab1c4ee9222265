/* Whole messages over one end of a pair of rings, which may hold only a part of one. The caller
 * commits the rings. */
#ifndef PROTO_WIRE_PIPE_H
#define PROTO_WIRE_PIPE_H

#include "proto/base/scratchpad.h"
#include "proto/wire/incoming.h"
#include "proto/wire/ring.h"

/* Start it with the first four members, and the rest zeroed. */
struct pipe {
    struct ring in, out;
    const struct incoming_limits *limits;
    size_t kept_bytes; /* A larger inbox or backlog lasts for one message. */

    struct frame frame;
    size_t received_bytes; /* Of the message, with its frame. */
    struct scratchpad inbox;

    struct scratchpad backlog; /* A message that could not be made in the ring itself. */
    size_t backlog_bytes, sent_bytes;
};

void pipe_fini(struct pipe *pipe);

enum pipe_state {
    PIPE_EMPTY,
    PIPE_MESSAGE,
    PIPE_BROKEN
};

/* A message is a private copy, valid until the next call. */
enum pipe_state pipe_receive(struct pipe *pipe, struct incoming *incoming, struct error *error);

/* Starts a message, when there is no backlog, and gives the place for its payload; or NULL without
 * memory. That may be shared memory: fill it, never read it, and then call pipe_flush. */
uint8_t *pipe_start(struct pipe *pipe, const void *envelope, size_t envelope_bytes,
                    size_t payload_bytes);

/* Writes what fits of the backlog. False when the ring is broken. */
bool pipe_flush(struct pipe *pipe);

static inline bool pipe_has_backlog(const struct pipe *pipe)
{
    return pipe->sent_bytes < pipe->backlog_bytes;
}

#endif
