/* The way into the core for a request. */
#ifndef DAEMON_CORE_DISPATCH_H
#define DAEMON_CORE_DISPATCH_H

#include "daemon/core/session.h"

/* A bad request gets an error of its own. One that breaks the protocol's rules ends the session. */
void dispatch_request(struct session *session, const struct request *request);

#endif
