/* Finding a set in its file, at the start. */
#ifndef DAEMON_STORE_OPENING_H
#define DAEMON_STORE_OPENING_H

#include "daemon/store/set_file.h"

/* Reads the tensors only if there is no digest for them. STATUS_INVALID means damage, and
 * STATUS_UNSUPPORTED a newer format. The caller drops `content`, whatever the result. */
enum status opening_read(struct store *store, const char *path, struct label *label,
                         struct content **content, struct error *error);

#endif
