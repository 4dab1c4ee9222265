/* Whose a connection is. */
#ifndef DAEMON_IDENTITY_H
#define DAEMON_IDENTITY_H

#include "daemon/config/config.h"

/* A user or key that the config lists belongs to that tenant. Any other uid N is the tenant uid-N,
 * plain tcp is the tenant anonymous, and any other key is refused, which gives false.
 *
 * Root and the daemon's own user are administrators, since they can read its files anyway. */
bool identity_of_peer(const struct config *config, const struct peer *peer,
                      struct identity *identity);

#endif
