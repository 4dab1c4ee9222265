/* The file that --output names. A run that fails, or that a signal ends, leaves it as it was. */
#ifndef CLIENT_CLI_SINK_H
#define CLIENT_CLI_SINK_H

#include "proto/checkpoint.h"

/* Call it before the work, so that a wrong name wastes none. `content` is listed, and need not be
 * filled. The process has one sink. */
enum status sink_open(const char *path, const struct checkpoint *content, struct error *error);

/* May widen `content`, for a format that lacks its type. */
enum status sink_commit(struct checkpoint *content, struct error *error);

/* Does nothing unless the sink is open. */
void sink_discard(void);

#endif
