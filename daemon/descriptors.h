/* libzmq aborts the process when an accept finds no free descriptor, so there must be plenty. */
#ifndef DAEMON_DESCRIPTORS_H
#define DAEMON_DESCRIPTORS_H

#include "daemon/core/settings.h"

/* Raises the process's limit as far as it may go, and lowers settings->sessions, with a warning,
 * to what fits well within that. */
void descriptors_fit_sessions(struct settings *settings);

#endif
