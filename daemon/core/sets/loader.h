/* Where the sets of `system` come from while the daemon runs. */
#ifndef DAEMON_CORE_SETS_LOADER_H
#define DAEMON_CORE_SETS_LOADER_H

#include "daemon/core/content/content.h"

struct loader {
    /* On a worker. Gives a placed content with its version, which holds at most `most_bytes` of
     * data in memory. */
    enum status (*read)(const char *path, uint64_t most_bytes, struct content **content,
                        struct error *error);

    /* On the core's thread: how a load ended, or with no `path` an unload. */
    void (*report)(const char *full_name, const char *path, const struct error *outcome);
};

#endif
