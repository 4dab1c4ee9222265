/* Which steps go into a device's next launch, and when.
 *
 * Each lane is shared by estimated time: among tenants by their shares, then among a tenant's
 * sessions. A session's steps go by priority, then in the order in which they became ready.
 *
 * There is no batching timer. Short steps wait only while two launches of short steps are in
 * flight, which is what fills the next. A running launch cannot be interrupted, so a long one is
 * queued only just before the device would run dry.
 */
#ifndef DAEMON_CORE_SCHEDULER_H
#define DAEMON_CORE_SCHEDULER_H

#include "daemon/core/task.h"
#include "daemon/core/unit.h"

/* Puts a task in the queue of each lane where it has a step ready, and takes it out of the rest. */
void scheduler_update(struct task *task);

/* Launches what may go now. A failure means that the device is lost. */
enum status scheduler_launch(struct unit *unit, struct error *error);

#endif
