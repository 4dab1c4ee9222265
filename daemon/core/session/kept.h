/* A layer's weight that a session has described once, and then names by a handle. Only the
 * description is kept: its places are looked up and checked at each use, as if it had been sent. */
#ifndef DAEMON_CORE_SESSION_KEPT_H
#define DAEMON_CORE_SESSION_KEPT_H

#include "daemon/core/session/session.h"

/* The weight is the request's first view. Its Result has the handle. */
enum status kept_submit(struct session *session, const struct request *request,
                        struct error *error);

/* Puts the descriptions in place of a request's handles to them. They last until the session's next
 * request. */
enum status kept_expand(const struct session *session, struct request *request,
                        struct error *error);

#endif
