/* Copying a set's tensor into its replica. */
#ifndef DAEMON_CORE_MEMORY_FILLING_H
#define DAEMON_CORE_MEMORY_FILLING_H

#include "daemon/core/memory/replica.h"

/* Gets the replica ready for the run that has just anchored it, or says to wait for that. */
enum verdict filling_prepare(struct replica *replica, struct error *error);

#endif
