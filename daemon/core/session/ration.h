/* What one session has a limit on, and all sessions together could still exhaust: the process's
 * mappings, and the memory in which the core keeps track of handles and open requests.
 *
 * Three quarters of each go to whoever asks first. The rest is kept for sessions that hold little,
 * so that those are served whatever the others do. Each check fails with STATUS_QUOTA.
 */
#ifndef DAEMON_CORE_RATION_H
#define DAEMON_CORE_RATION_H

#include "daemon/core/request.h"
#include "daemon/core/session/session.h"

enum status ration_check_region(const struct session *session, struct error *error);

/* What it counts for while it is open. */
uint64_t ration_request_bytes(const struct request *request);

/* For a request that would be open for a while, or end in a handle. */
enum status ration_check_request(const struct session *session, const struct request *request,
                                 struct error *error);

#endif
