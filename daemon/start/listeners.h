/* Where the daemon listens, and with what security. */
#ifndef DAEMON_START_LISTENERS_H
#define DAEMON_START_LISTENERS_H

#include "daemon/config/config.h"
#include "daemon/io/server.h"
#include "daemon/io/systemd.h"
#include "proto/wire/key.h"

struct listeners {
    struct systemd_socket activated[SYSTEMD_SOCKET_LIMIT];
    size_t activated_count;
    struct key_pair key; /* Empty without CURVE. */
};

/* Takes the service manager's sockets and reads the secret key. Refuses tcp with no key, unless the
 * config says `insecure`. Call listeners_fini after a failure too. */
enum status listeners_init(struct listeners *listeners, const struct config *config,
                           struct error *error);
void listeners_fini(struct listeners *listeners);

/* Listens on the manager's sockets and on the config's other endpoints; or, when there are none of
 * either, on the system's socket. */
enum status listeners_open(const struct listeners *listeners, const struct config *config,
                           struct server *server, struct error *error);

#endif
