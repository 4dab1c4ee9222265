/* Reading a set's tensor. Workers take it from the set's content, so no device is needed. */
#ifndef DAEMON_CORE_SETS_READOUT_H
#define DAEMON_CORE_SETS_READOUT_H

#include "daemon/core/session/session.h"

/* For a read of a range in a set, of at most LIMIT_SPAN bytes, into the stream or a region. */
enum status readout_submit(struct session *session, const struct request *request,
                           struct error *error);

#endif
