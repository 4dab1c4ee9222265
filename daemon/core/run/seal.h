/* Writes a finished manifest out as the copies and problems of a launch. */
#ifndef DAEMON_CORE_RUN_SEAL_H
#define DAEMON_CORE_RUN_SEAL_H

#include "daemon/core/run/manifest.h"

const struct launch *seal_manifest(struct manifest *manifest, enum launch_order order);

#endif
