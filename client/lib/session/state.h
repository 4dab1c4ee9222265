/* A session's insides, for session.c, send.c and receive.c alone.
 *
 * A request waits in the queue until the window has room, is open from when it is sent until its
 * Result, and is `continuing` while it has a Chunk or a Cancel to send.
 */
#ifndef CLIENT_LIB_SESSION_STATE_H
#define CLIENT_LIB_SESSION_STATE_H

#include "client/include/gemmd.h"
#include "client/lib/session/detour.h"
#include "client/lib/session/memo.h"
#include "client/lib/session/window.h"
#include "proto/base/scratchpad.h"
#include "proto/wire/arena.h"

struct session {
    struct link *link;
    struct queue *queue;
    struct blocks *blocks;
    struct error failure;

    bool welcomed, has_records;
    uint8_t token[64];
    size_t token_bytes;
    uint64_t lease_ns; /* 0 for none. */
    gemmd_info info;
    unsigned features;

    struct window window;
    struct list continuing;
    bool flushed; /* The link holds no part of a message. */
    uint64_t received_bytes, acknowledged_bytes;

    uint64_t sent_ns, heard_ns, checked_ns;
    uint64_t expiry_ns; /* When silence ends the session; NEVER unless an answer is owed. */
    bool pinging;

    struct scratchpad envelope;
    struct scratchpad fetched; /* The chunks from files, at their places in the next payload. */
    struct arena arena;
    struct detour detour;
    struct memo memo;
    struct lender lender;
};

/* NULL while all is well. */
static inline const struct error *session_failure(const struct session *session)
{
    if (session->failure.status)
        return &session->failure;
    if (session->queue->failure.status)
        return &session->queue->failure;
    return session->link->failure.status ? &session->link->failure : NULL;
}

#endif
