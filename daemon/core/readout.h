/* Reading a set's tensor. Its content is in host memory, so no device is needed. */
#ifndef DAEMON_CORE_READOUT_H
#define DAEMON_CORE_READOUT_H

#include "daemon/core/binding.h"

/* Takes over the two bindings: the range of the set, and the stream or a region. */
void readout_submit(struct session *session, const struct request *request,
                    struct binding bindings[2]);

#endif
