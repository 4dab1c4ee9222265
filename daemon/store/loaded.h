/* A checkpoint outside the state directory, as a set's content. */
#ifndef DAEMON_STORE_LOADED_H
#define DAEMON_STORE_LOADED_H

#include "daemon/core/content/content.h"
#include "proto/files/load.h"

/* Leaves the tensors in their files where load_checkpoint can, and otherwise holds them in memory.
 * It reads them all once, for the digest, unless `digest_path` has that of these very files; which
 * it then does. That may be NULL. */
enum status loaded_open(const char *path, struct load_options options, const char *digest_path,
                        struct content **opened, struct error *error);

#endif
