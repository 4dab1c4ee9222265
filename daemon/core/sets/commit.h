/* The jobs that put, append to and remove sets.
 *
 * Tensors are uploaded into a set that no one can see yet, which then becomes an amendment. All
 * that its answer needs is reserved first, so nothing can fail once the change has been made.
 */
#ifndef DAEMON_CORE_COMMIT_H
#define DAEMON_CORE_COMMIT_H

#include "daemon/core/session/session.h"
#include "daemon/core/sets/sets.h"

enum status commit_submit(struct sets *sets, struct session *session, const struct request *request,
                          struct error *error);

#endif
