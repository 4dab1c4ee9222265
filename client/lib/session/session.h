/* One session with a daemon: it sends a queue's requests over a link, and ends them as their
 * Results come. Nothing here blocks. */
#ifndef CLIENT_LIB_SESSION_SESSION_H
#define CLIENT_LIB_SESSION_SESSION_H

#include "client/include/gemmd.h"
#include "client/lib/link/link.h"
#include "client/lib/session/feature.h"
#include "client/lib/session/lender.h"

struct session;

/* Takes over the link, and puts a Hello first in the queue. The rest waits for the Welcome. NULL
 * without memory. */
struct session *session_create(struct link *link, struct queue *queue, struct blocks *blocks);

/* Detaches the blocks and fails its open requests. Once it has been welcomed it fails the queue
 * too; until then, the calls' requests stay there for another session. */
void session_destroy(struct session *session, enum link_end how, const struct error *reason);

/* Sends; or sends, receives and keeps time. Both give NULL, or the reason to destroy it. */
const struct error *session_send(struct session *session);
const struct error *session_pump(struct session *session);

/* Asks the daemon to end an open request. */
void session_cancel(struct session *session, struct request *request);

/* Releases those of its own regions that no request uses; false if there were none. */
bool session_trim(struct session *session);

struct lender *session_lender(struct session *session);

/* What the Welcome said; NULL until that has come. */
const gemmd_info *session_info(const struct session *session);

bool session_has_feature(const struct session *session, enum feature feature);
bool session_has_lease(const struct session *session);
bool session_has_unsent(const struct session *session);

/* Whether the daemon could have gone since the link was last known to be up. */
bool session_is_quiet(const struct session *session, uint64_t now_ns);

/* When it next needs a pump, if nothing comes: with calls pending, and without. */
uint64_t session_due_ns(const struct session *session);
uint64_t session_idle_due_ns(const struct session *session);

#endif
