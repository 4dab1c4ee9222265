/* Memory that a local client shares with the daemon, pinned so that devices use it in place. */
#ifndef DAEMON_CORE_MEMORY_REGION_H
#define DAEMON_CORE_MEMORY_REGION_H

#include "daemon/core/memory/buffer.h"

struct region {
    struct buffer buffer;
    struct device *device;
    struct charge charge;
    struct work work;
};

/* Adds the charge, but has no pages yet. NULL when there is no memory. The caller holds the one
 * reference. */
struct region *region_create(struct device *device, const struct charge *charge);

/* Blocks, on any thread, to give it its pages. The caller closes the memfd that this gives; -1,
 * with errno set, when it fails. */
int region_map(struct region *region);

/* Makes and maps a zeroed memfd whose size no one can change, since shrinking it would raise SIGBUS
 * in the daemon. It touches every page. NULL, with errno set, when it fails. */
void *region_map_sealed(uint64_t size_bytes, int *fd);

#endif
