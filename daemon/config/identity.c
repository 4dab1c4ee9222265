#include "daemon/config/identity.h"

#include <stdio.h>
#include <unistd.h>

#include "daemon/config/tenants.h"

bool identity_of_peer(const struct config *config, const struct peer *peer,
                      struct identity *identity)
{
    *identity = (struct identity){.tenant = TENANT_ANONYMOUS};
    if (peer->kind == PEER_ANONYMOUS)
        return true;

    const struct config_tenant *tenant = config_find_peer(config, peer);
    if (tenant) {
        snprintf(identity->tenant, sizeof identity->tenant, "%s", tenant->settings.name);
    } else if (peer->kind == PEER_UID) {
        snprintf(identity->tenant, sizeof identity->tenant, "uid-%u", (unsigned)peer->uid);
        tenant = config_find_tenant(config, identity->tenant);
    } else {
        return false;
    }
    const bool owns_daemon = peer->kind == PEER_UID && (peer->uid == 0 || peer->uid == geteuid());
    identity->admin = owns_daemon || (tenant && tenant->admin);
    return true;
}
