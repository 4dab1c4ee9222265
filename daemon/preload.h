/* The sets that a daemon starts with. */
#ifndef DAEMON_PRELOAD_H
#define DAEMON_PRELOAD_H

#include "daemon/config.h"
#include "daemon/store/store.h"

/* Those of the state directory. A damaged file is logged, and the rest load. */
enum status preload_stored(struct core *core, struct store *store, struct error *error);

/* Each SET=PATH of the config, published as system/SET. */
enum status preload_checkpoints(struct core *core, const struct texts *load, struct error *error);

#endif
