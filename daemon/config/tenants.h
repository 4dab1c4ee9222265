/* The config's [tenant] sections. */
#ifndef DAEMON_CONFIG_TENANTS_H
#define DAEMON_CONFIG_TENANTS_H

#include "daemon/config/config.h"

/* The new tenant is the last. Pointers to the others do not survive. */
enum status config_add_tenant(struct config *config, const char *name, struct error *error);

/* NULL when no section names the tenant, or the user or key. */
const struct config_tenant *config_find_tenant(const struct config *config, const char *name);
const struct config_tenant *config_find_peer(const struct config *config, const struct peer *peer);

#endif
