/* Copying a whole set to every device ahead of its use.
 *
 * It all happens while the job waits for admission, a few replicas at a time. It anchors none, so
 * no run ever waits for it, and the copies may be dropped again like any others. */
#ifndef DAEMON_CORE_SETS_WARMING_H
#define DAEMON_CORE_SETS_WARMING_H

#include "daemon/core/session/session.h"
#include "daemon/core/sets/sets.h"

/* For the set's tenant, which is charged, or an administrator. */
enum status warming_submit(struct sets *sets, struct session *session,
                           const struct request *request, struct error *error);

#endif
