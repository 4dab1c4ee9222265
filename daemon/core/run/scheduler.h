/* Which steps go into a device's next launch, and when.
 *
 * There is no batching timer. Short steps wait only while two or three launches of short steps are
 * in flight, which is what fills the next. A running launch cannot be interrupted, so a long one is
 * queued only just before the device would run dry.
 */
#ifndef DAEMON_CORE_RUN_SCHEDULER_H
#define DAEMON_CORE_RUN_SCHEDULER_H

#include "daemon/core/run/board.h"

/* Launches what may go now. A failure means that the device is lost. */
enum status scheduler_launch(struct board *board, struct error *error);

#endif
