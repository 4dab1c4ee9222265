/* What a session receives. */
#ifndef CLIENT_LIB_SESSION_RECEIVE_H
#define CLIENT_LIB_SESSION_RECEIVE_H

#include "client/lib/session/state.h"

/* All that has come. False when nothing had. */
bool receive_replies(struct session *session);

#endif
