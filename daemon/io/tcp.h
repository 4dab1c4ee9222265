/* Listening tcp sockets, for clients and for the metrics page. */
#ifndef DAEMON_IO_TCP_H
#define DAEMON_IO_TCP_H

#include <stdbool.h>

#include "proto/base/address.h"

enum {
    TCP_NAME_BYTES = 80
};

/* Opens a non-blocking socket that listens there. The host may also be an interface's name. `*` is
 * every IPv4 address, and `::` every address of both kinds. */
enum status tcp_listen(const struct address *address, int *fd, struct error *error);

/* Gives HOST:PORT in numbers, with brackets round an IPv6 host. */
bool tcp_name(int fd, char text[TCP_NAME_BYTES]);

#endif
