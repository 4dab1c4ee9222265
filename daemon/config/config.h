/* All that the operator decides, in the config file and by flags. gemmd.conf(5) has the keys. */
#ifndef DAEMON_CONFIG_H
#define DAEMON_CONFIG_H

#include "daemon/io/link/peer.h"
#include "daemon/system/log.h"
#include "proto/base/name.h"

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

/* Gives each tenant the defaults that it did not set, and checks the keys against each other. */
enum status config_finish(struct config *config, struct error *error);

#endif
