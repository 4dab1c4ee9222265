/* Any bytes as the config file. A file is either taken whole or refused with its place. */
#include <assert.h>
#include <string.h>

#include "daemon/config/file.h"
#include "daemon/config/identity.h"
#include "tests/fuzz/fuzz.h"

static void check_tenants(const struct config *config)
{
    for (size_t i = 0; i < config->tenant_count; i++) {
        const struct config_tenant *tenant = &config->tenants[i];
        assert(config->settings.tenants[i].share >= 1);
        for (size_t j = 0; j < tenant->peer_count; j++) {
            struct identity identity;
            const bool is_known = identity_of_peer(config, &tenant->peers[j], &identity);
            assert(is_known && strcmp(identity.tenant, tenant->settings.name) == 0);
            assert(strcmp(identity.tenant, TENANT_SYSTEM) != 0);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = fmemopen((void *)data, size, "r");
    if (!file)
        return 0;
    struct config config;
    struct error error;
    config_init(&config);
    if (config_file_read(&config, file, "file", &error))
        assert(strncmp(error.message, "file:", strlen("file:")) == 0);
    else if (!config_finish(&config, &error))
        check_tenants(&config);
    config_fini(&config);
    fclose(file);
    return 0;
}
