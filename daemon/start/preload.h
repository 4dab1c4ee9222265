/* The sets that a daemon reads from files: at its start, and later. */
#ifndef DAEMON_START_PRELOAD_H
#define DAEMON_START_PRELOAD_H

#include "daemon/config/config.h"
#include "daemon/core/core.h"
#include "daemon/store/store.h"

/* Loads those of the store, if there is one; a damaged file is logged, and the rest load. Then
 * publishes each SET=PATH of `load` as system/SET. STATUS_NO_MEMORY when they outgrow the cgroup.
 */
enum status preload_sets(struct core *core, struct store *store, const struct texts *load,
                         struct error *error);

/* For core_options. It reports to the log. */
extern const struct loader preload_loader;

/* Starts the loads and unloads that bring the sets from one config's `load` to another's. */
void preload_follow(struct core *core, const struct texts *before, const struct texts *now);

#endif
