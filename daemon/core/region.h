/* Memory that a local client shares with the daemon, pinned so that devices use it in place. */
#ifndef DAEMON_CORE_REGION_H
#define DAEMON_CORE_REGION_H

#include "daemon/core/session.h"

struct region {
    struct object object;
    struct device *device;
    char *data;
    struct charge charge;
    struct work work;
};

enum status region_create(struct session *session, const struct request *request,
                          struct error *error);

/* Makes and maps a zeroed memfd whose size no one can change, since shrinking it would raise SIGBUS
 * in the daemon. It touches every page. NULL, with errno set, when it fails. */
void *region_map_sealed(uint64_t size_bytes, int *fd);

#endif
