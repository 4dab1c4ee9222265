/* Addresses of tcp sockets. */
#ifndef DAEMON_IO_ADDRESS_H
#define DAEMON_IO_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

#include "proto/error.h"

enum {
    ADDRESS_TEXT_BYTES = 80
};

struct address {
    char host[256]; /* A name, an address with no brackets, or `*` for every IPv4 address. */
    uint16_t port;  /* 0 for any that is free. */
};

/* Opens a non-blocking socket that listens there. */
enum status address_listen(const struct address *address, int *fd, struct error *error);

/* Gives HOST:PORT in numbers, with brackets round an IPv6 host. */
bool address_of_socket(int fd, char text[ADDRESS_TEXT_BYTES]);

#endif
