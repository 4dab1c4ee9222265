/* The config's keys: one table, and all that is done by walking it. */
#ifndef DAEMON_CONFIG_KEYS_H
#define DAEMON_CONFIG_KEYS_H

#include "daemon/config/config.h"

enum section {
    SECTION_DAEMON,
    SECTION_DEFAULTS,
    SECTION_TENANT, /* The one added last. */
    SECTION_COUNT
};

/* Refuses an unknown key, a bad value, and a second value for a key that takes one. The message
 * leaves it to the caller to name the key. */
enum status config_set(struct config *config, enum section section, const char *name,
                       const char *value, struct error *error);

/* Lets a key of [daemon] be set afresh, and empties it if it is a list. */
void config_unset(struct config *config, const char *name);

/* Warns of each key that differs and is read only at the start. */
void config_warn_of_restart(const struct config *started, const struct config *reloaded);

/* For config.c. */
void config_inherit(struct config_tenant *tenant, const struct tenant_settings *defaults);
void config_free_values(struct config *config);

#endif
