/* Making room on a device by dropping the replicas that were used least recently. */
#ifndef DAEMON_CORE_MEMORY_EVICTION_H
#define DAEMON_CORE_MEMORY_EVICTION_H

#include "daemon/core/memory/vault.h"

/* heap_allot for device memory, which drops replicas, or waits to, before it refuses. Those that
 * `run` has just anchored stay; it may be NULL. */
enum verdict eviction_allot(struct vault *vault, const void *run, const struct charge *charge,
                            struct allotment *allotment, struct error *error);

#endif
