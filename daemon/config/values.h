/* The forms of those config values that have parts. The config checks each value with one of
 * these when it is read, and whoever uses the value takes it apart with the same. */
#ifndef DAEMON_CONFIG_VALUES_H
#define DAEMON_CONFIG_VALUES_H

#include "daemon/io/link/peer.h"
#include "proto/base/name.h"

/* An endpoint at which the daemon may listen. */
enum status value_check_endpoint(const char *text, struct error *error);

/* auto, cpu or cuda:N, which gives N. */
enum {
    DEVICE_AUTO = -2,
    DEVICE_CPU = -1
};

enum status value_parse_device(const char *text, int *ordinal, struct error *error);

/* SET=PATH. The set is the tenant `system`'s, and `path` points into `text`. */
enum status value_parse_load(const char *text, struct set_name *name, const char **path,
                             struct error *error);

/* A uid, or a name that the host knows. */
enum status value_parse_user(const char *text, struct peer *peer, struct error *error);

/* A public key. The message does not quote it: it could be a secret one, put there in error. */
enum status value_parse_key(const char *text, struct peer *peer, struct error *error);

#endif
