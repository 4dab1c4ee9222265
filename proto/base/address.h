/* Where a daemon listens and a client connects, taken apart. Nothing is looked up. */
#ifndef PROTO_ADDRESS_H
#define PROTO_ADDRESS_H

#include <stdint.h>

#include "proto/base/error.h"

struct address {
    const char *path; /* Of an ipc endpoint, within the text that was parsed; NULL for tcp. */
    char host[256];   /* A name, numbers with no brackets, or `*`. */
    uint16_t port;    /* 0 for `*`, which is any that is free. */
};

/* ipc://PATH or tcp://HOST:PORT */
enum status address_parse_endpoint(const char *text, struct address *address, struct error *error);

/* HOST:PORT, with brackets round an IPv6 address. */
enum status address_parse(const char *text, struct address *address, struct error *error);

#endif
