/* Starts a device's launches on a thread of its own while they come thick and fast.
 *
 * Starting a launch takes the driver 10 to 30 µs, in which the core could have served ten requests.
 * But waking a thread takes longer still, so a launch that finds it asleep is started by the
 * caller.
 */
#ifndef DAEMON_DEVICE_LAUNCHER_H
#define DAEMON_DEVICE_LAUNCHER_H

#include "daemon/device/device.h"

/* Called for one launch at a time, in the order submitted, and no more after a failure. */
typedef enum status (*launcher_start)(void *context, enum lane lane, const struct launch *launch,
                                      struct error *error);

struct launcher;

/* The thread polls for `linger_ns` after its last launch; with 0 it is never used. NULL when there
 * is no memory or no thread to be had. One thread at a time calls the other functions. */
struct launcher *launcher_create(launcher_start start, void *context, uint64_t linger_ns);
void launcher_destroy(struct launcher *launcher);

void launcher_submit(struct launcher *launcher, enum lane lane, const struct launch *launch);

/* Waits until every launch has been started or dropped. */
void launcher_settle(struct launcher *launcher);

/* Why a launch could not be started, or NULL. */
const struct error *launcher_failure(const struct launcher *launcher);

#endif
