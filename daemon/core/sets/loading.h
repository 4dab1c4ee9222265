/* Loading and unloading the sets of `system` while the daemon serves. They are changes like any
 * other, but come from the loader, and the keeper never has them. */
#ifndef DAEMON_CORE_SETS_LOADING_H
#define DAEMON_CORE_SETS_LOADING_H

#include "daemon/core/session/session.h"
#include "daemon/core/sets/sets.h"

/* For an administrator's request of either kind. */
enum status loading_submit(struct sets *sets, struct session *session,
                           const struct request *request, struct error *error);

/* See core_follow_path. */
void loading_follow(struct sets *sets, const struct set_name *name, const char *path);

#endif
