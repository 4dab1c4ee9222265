#include "daemon/config/config.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/config/keys.h"
#include "daemon/system/capacity.h"

/* A local session's rings are an eighth of this. */
enum {
    MEMORY_PER_SESSION_BYTES = 1 << 20
};

void config_init(struct config *config)
{
    *config = (struct config){
        .socket_mode = 0660,
        .state_bytes = UNLIMITED,
        .drain_ms = 30000,
        .log_level = LOG_LEVEL_INFO,
    };
    const uint64_t memory_bytes = capacity_read("").memory_bytes;
    settings_init(&config->settings, memory_bytes);
    config->settings.sessions =
        (uint32_t)MIN(LIMIT_SESSIONS, memory_bytes / MEMORY_PER_SESSION_BYTES);
}

void config_fini(struct config *config)
{
    config_free_values(config);
    for (size_t i = 0; i < config->tenant_count; i++)
        free(config->tenants[i].peers);
    free(config->tenants);
    free(config->settings.tenants);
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
