/* Putting and removing sets.
 *
 * A put is received into a set that no one can see yet. It then commits: a worker saves it, and the
 * catalog takes it. Commits run one at a time, so that the disk and the catalog agree on the order.
 * One that has begun cannot be cancelled.
 */
#ifndef DAEMON_CORE_COMMIT_H
#define DAEMON_CORE_COMMIT_H

#include "daemon/core/session.h"

enum status commit_put(struct session *session, const struct request *request, struct error *error);
enum status commit_remove(struct session *session, const struct request *request,
                          struct error *error);

#endif
