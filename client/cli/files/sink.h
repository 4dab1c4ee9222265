/* The files that a command writes. A run that fails, or that a signal ends, leaves them as they
 * were. */
#ifndef CLIENT_CLI_FILES_SINK_H
#define CLIENT_CLI_FILES_SINK_H

#include "proto/problem/checkpoint.h"

/* Call it before the work, so that a wrong name wastes none. `content` is listed, and need not be
 * filled yet. The process has two sinks at most. */
enum status sink_open(const char *path, struct checkpoint *content, struct error *error);

/* Writes them all, and then puts each in place. It may widen a content, for a format that lacks its
 * type. */
enum status sinks_commit(struct error *error);

/* Does nothing to those that are in place. */
void sinks_discard(void);

#endif
