/* Gets a connection's queue to the daemon: it opens a session whenever requests need one, and tries
 * again for as long as their calls will wait. Nothing here blocks. */
#ifndef CLIENT_LIB_SESSION_COURIER_H
#define CLIENT_LIB_SESSION_COURIER_H

#include "client/lib/session/session.h"

struct courier {
    const struct target *target;
    struct blocks *blocks;
    struct queue queue;

    struct session *session; /* NULL between sessions. It may not have been welcomed yet. */
    struct link *link;       /* The session's, or NULL. */
    struct error loss;       /* Why the last one ended, or could not begin. */
    bool was_connected, was_local;
    uint64_t tried_ns, pause_ns; /* When the last try began or failed, and the pause after that. */
};

/* It keeps both pointers. */
void courier_init(struct courier *courier, const struct target *target, struct blocks *blocks);

/* Once it has been stopped. */
void courier_fini(struct courier *courier);

/* Ends the session, if there is one, and fails every request. There may be no watcher. */
void courier_stop(struct courier *courier, enum link_end how, const struct error *reason);

/* Ties a new call to the present session, or else to the next. */
void courier_begin(struct courier *courier, struct gemmd_call *call);

/* Fails, with the reason, if the session of `generation` has ended. */
enum status courier_check(const struct courier *courier, uint64_t generation, struct error *error);

/* Ends the call's queued requests, and asks the daemon to end its open ones. */
void courier_cancel(struct courier *courier, struct gemmd_call *call);

/* Sends what it can. False when the session has failed, and awaits a pump. */
bool courier_send(struct courier *courier);

/* Connects, sends, receives and keeps time. It ends a session that has failed. */
void courier_pump(struct courier *courier);

/* When it next needs a pump, if nothing comes: with calls pending, and without. */
uint64_t courier_due_ns(const struct courier *courier);
uint64_t courier_idle_due_ns(const struct courier *courier);

bool courier_has_unsent(const struct courier *courier);

static inline bool courier_is_connected(const struct courier *courier)
{
    return courier->session && session_info(courier->session);
}

/* NULL unless it is connected. */
static inline struct lender *courier_lender(const struct courier *courier)
{
    return courier_is_connected(courier) ? session_lender(courier->session) : NULL;
}

#endif
