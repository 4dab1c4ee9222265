/* GET /metrics and GET /health. They are served from the core's own loop, so an answer also shows
 * that the loop is turning. */
#ifndef DAEMON_IO_METRICS_H
#define DAEMON_IO_METRICS_H

#include <uv.h>

#include "daemon/core/core.h"

struct metrics;

/* Takes over `fd`, a tcp socket that listens, even when it fails. */
enum status metrics_create(uv_loop_t *loop, const struct core *core, int fd,
                           struct metrics **created, struct error *error);

/* Stops at once; its memory goes when the loop next runs. Takes NULL too. */
void metrics_destroy(struct metrics *metrics);

#endif
