/* What a session sends. */
#ifndef CLIENT_LIB_SESSION_SEND_H
#define CLIENT_LIB_SESSION_SEND_H

#include "client/lib/session/state.h"

/* As much as the window and the link take. */
void send_requests(struct session *session, uint64_t now_ns);
void send_goodbye(struct session *session);

/* When an envelope is due to renew the lease or acknowledge output, or NEVER. */
uint64_t send_due_ns(const struct session *session);

#endif
