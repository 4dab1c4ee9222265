/* What a session has to say. The transport takes it when it has room, so a client that does not
 * read holds only its own open requests. */
#ifndef DAEMON_CORE_OUTBOX_H
#define DAEMON_CORE_OUTBOX_H

#include "daemon/core/session/job.h"

struct outbox {
    struct list notices;   /* Jobs with a credit to give, or a result with no output. */
    struct list outputs;   /* Jobs with output, which take turns. */
    struct list collected; /* Jobs whose last reply the transport is encoding. */
    uint64_t sent_bytes, acknowledged_bytes;
    bool probe_due;
};

void outbox_init(struct outbox *outbox);

/* The job has a credit to give, or has ended. */
void outbox_add(struct job *job);

/* Call it before the session starts to wait for its client, with an upload or an output. */
void outbox_expect_progress(struct session *session);

/* Puts the session in line for the next turn, unless it is in line already. */
void outbox_announce(struct session *session);

/* Takes the next session from a list of those that were in line; NULL after the last. */
struct session *outbox_next(struct list *turn);

/* Fills the replies of one message and counts them; call it until that is 0. They are valid until
 * session_release_replies, which must come before any other call into the core. A session that has
 * an `ending` has only that to say. With `outputs_only`, the notices are left for later. */
size_t outbox_collect(struct session *session, struct reply *replies, size_t capacity,
                      bool outputs_only);

#endif
