/* One session with a daemon: its link, its requests, and the windows that they must stay within.
 *
 * A request waits in the queue until the windows have room, is open from when it is sent until its
 * Result, and is `continuing` while it has a Chunk or a Cancel to send. Nothing here blocks. The
 * windows are those of protocol version 1, which every daemon allows.
 */
#ifndef CLIENT_LIB_SESSION_H
#define CLIENT_LIB_SESSION_H

#include "client/lib/buffer.h"
#include "client/lib/connection.h"
#include "client/lib/link.h"
#include "client/lib/request.h"
#include "client/lib/staging.h"
#include "proto/limits.h"
#include "proto/wire/arena.h"

struct session {
    struct gemmd *connection;
    struct link *link;
    struct error failure; /* Once set, the next pump ends the session. */

    bool welcomed;
    uint8_t token[64];
    size_t token_bytes;
    uint64_t lease_ns; /* 0 for none. */
    gemmd_info info;

    struct list queue, continuing;
    size_t queued_count;
    bool flushed; /* The link holds no part of a message. */

    /* An id is a serial number times the slots, plus the request's slot. */
    struct request *slots[LIMIT_OPEN_REQUESTS];
    uint16_t free_slots[LIMIT_OPEN_REQUESTS]; /* A stack, from open_count up. */
    size_t open_count;
    uint64_t serial;
    uint64_t open_envelope_bytes, open_eager_bytes;
    uint64_t received_bytes, acknowledged_bytes;

    uint64_t sent_ns, heard_ns, checked_ns;
    uint64_t expiry_ns; /* When silence ends the session; NEVER unless an answer is owed. */
    bool pinging;
    uint64_t next_spin_ns; /* Until then, a watcher sleeps at once. */

    struct buffer envelope;
    struct arena arena;
    struct staging staging;
};

/* Takes over the link, makes the connection's session, and queues its Hello. */
enum status session_open(struct gemmd *connection, struct link *link, struct error *error);

/* Fails every request with `reason`. There may be no watcher. */
void session_end(struct gemmd *connection, enum link_end how, const struct error *reason);

/* Sends, receives and keeps time. It ends the session if that has failed. */
void session_pump(struct gemmd *connection);

/* NULL while all is well. */
const struct error *session_failure(const struct session *session);
enum status session_explain_silence(const struct options *options, struct error *error);

/* Whether the daemon could have gone since the link was last known to be up. */
bool session_is_quiet(const struct session *session, uint64_t now_ns);

/* When it next needs a pump, if nothing comes: with calls pending, and without. */
uint64_t session_due_ns(const struct session *session);
uint64_t session_idle_due_ns(const struct session *session);

/* ---- session_send.c */

/* Queues a request whose body is complete, and takes it over. */
void session_submit(struct session *session, struct request *request, enum request_turn turn);

/* Ends the call's queued requests, and asks the daemon to end its open ones. */
void session_cancel(struct session *session, const struct gemmd_call *call);

void session_send(struct session *session, uint64_t now_ns);
void session_send_goodbye(struct session *session);
bool session_has_unsent(const struct session *session);

/* When an envelope is due to renew the lease or acknowledge output, or NEVER. */
uint64_t session_envelope_due_ns(const struct session *session);

/* The open request with this id, or NULL; and the freeing of its room. */
struct request *session_find(const struct session *session, uint64_t id);
void session_close_request(struct session *session, const struct request *request);

/* ---- session_receive.c */

/* False when nothing had come. */
bool session_receive(struct session *session);

#endif
