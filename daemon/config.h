/* All that the operator decides, in the config file and by flags. gemmd.conf(5) has the keys. */
#ifndef DAEMON_CONFIG_H
#define DAEMON_CONFIG_H

#include "daemon/io/server.h"
#include "daemon/log.h"

#define CONFIG_SYSTEM_PATH "/etc/gemmd/gemmd.conf"
#define CONFIG_SYSTEM_SOCKETS "/run/gemmd"
#define CONFIG_SYSTEM_ENDPOINT "ipc://" CONFIG_SYSTEM_SOCKETS "/gemmd.sock"

/* The values of a key that may repeat. */
struct texts {
    char **items;
    size_t count;
};

struct config_tenant {
    struct tenant_settings settings;
    bool admin;
    struct peer *peers; /* Its users and keys. */
    size_t peer_count;
    uint64_t given; /* A bit for each key that has been set. */
};

struct config {
    struct texts listen;
    bool insecure;
    uint32_t socket_mode;
    char *secret_key_file;
    char *metrics;

    struct texts devices;
    struct device_options device_options;

    char *state_dir;
    uint64_t state_bytes;
    struct texts load;

    uint32_t drain_ms;
    enum log_level log_level;

    struct settings settings; /* Its `tenants` are filled by config_finish. */
    struct config_tenant *tenants;
    size_t tenant_count;

    uint64_t given, defaults_given;
};

/* The defaults. Set its keys, from a file or one by one, and then finish it. */
void config_init(struct config *config);
void config_fini(struct config *config);

/* The new tenant is the last. Pointers to the others do not survive. */
enum status config_add_tenant(struct config *config, const char *name, struct error *error);

/* Gives each tenant the defaults that it did not set, and checks the keys against each other. */
enum status config_finish(struct config *config, struct error *error);

/* NULL when no section names the tenant, or the user or key. */
const struct config_tenant *config_find_tenant(const struct config *config, const char *name);
const struct config_tenant *config_find_peer(const struct config *config, const struct peer *peer);

#endif
