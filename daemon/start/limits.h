/* Fitting the daemon's limits within the process's. */
#ifndef DAEMON_START_LIMITS_H
#define DAEMON_START_LIMITS_H

#include "daemon/core/settings.h"

/* Raises the limit on open files as far as it may go, and lowers settings->sessions, with a
 * warning, to what fits well within that: libzmq aborts the process when an accept finds no free
 * descriptor. Sets' files may keep half of the rest. Gives settings->regions what the sessions
 * leave of the process's mappings. */
void limits_fit(struct settings *settings);

#endif
