#include "daemon/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/config_keys.h"

void config_init(struct config *config)
{
    *config = (struct config){
        .socket_mode = 0660,
        .state_bytes = UNLIMITED,
        .drain_ms = 30000,
        .log_level = LOG_LEVEL_INFO,
    };
    settings_init(&config->settings);
}

void config_fini(struct config *config)
{
    config_free_values(config);
    for (size_t i = 0; i < config->tenant_count; i++)
        free(config->tenants[i].peers);
    free(config->tenants);
    free(config->settings.tenants);
}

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

enum status config_finish(struct config *config, struct error *error)
{
    if (config->insecure && config->secret_key_file)
        return failure(error, STATUS_INVALID,
                       "insecure asks for plain tcp and secret_key_file for CURVE: give only one");

    struct settings *settings = &config->settings;
    settings->tenants = calloc(config->tenant_count + 1, sizeof *settings->tenants);
    if (!settings->tenants)
        return failure(error, STATUS_NO_MEMORY, "no memory for %zu tenants", config->tenant_count);
    for (size_t i = 0; i < config->tenant_count; i++) {
        config_inherit(&config->tenants[i], &settings->defaults);
        settings->tenants[settings->tenant_count++] = config->tenants[i].settings;
    }
    return STATUS_OK;
}
