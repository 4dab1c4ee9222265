#include "daemon/config/tenants.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct config_tenant *config_find_tenant(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->tenant_count; i++)
        if (strcmp(config->tenants[i].settings.name, name) == 0)
            return &config->tenants[i];
    return NULL;
}

static bool peers_equal(const struct peer *a, const struct peer *b)
{
    return a->kind == b->kind &&
           (a->kind == PEER_UID ? a->uid == b->uid : strcmp(a->key, b->key) == 0);
}

const struct config_tenant *config_find_peer(const struct config *config, const struct peer *peer)
{
    for (size_t i = 0; i < config->tenant_count; i++)
        for (size_t j = 0; j < config->tenants[i].peer_count; j++)
            if (peers_equal(&config->tenants[i].peers[j], peer))
                return &config->tenants[i];
    return NULL;
}

enum status config_add_tenant(struct config *config, const char *name, struct error *error)
{
    if (name_check_tenant(name, strlen(name), error))
        return error->status;
    if (strcmp(name, TENANT_SYSTEM) == 0)
        return failure(error, STATUS_INVALID,
                       "the tenant %s only holds the loaded sets; no client can belong to it",
                       name);
    if (config_find_tenant(config, name))
        return failure(error, STATUS_INVALID, "the tenant %s already has a section", name);

    struct config_tenant *tenants =
        reallocarray(config->tenants, config->tenant_count + 1, sizeof *tenants);
    if (!tenants)
        return failure(error, STATUS_NO_MEMORY, "no memory for the tenant %s", name);
    config->tenants = tenants;
    struct config_tenant *tenant = &tenants[config->tenant_count++];
    *tenant = (struct config_tenant){0};
    snprintf(tenant->settings.name, sizeof tenant->settings.name, "%s", name);
    return STATUS_OK;
}
