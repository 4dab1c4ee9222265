/* A place where peers may connect. */
#ifndef DAEMON_IO_LINK_LISTENER_H
#define DAEMON_IO_LINK_LISTENER_H

#include <sys/types.h>

struct listener {
    const char *endpoint; /* ipc://PATH, or tcp://HOST:PORT where PORT may be `*`. */
    int fd;               /* A stream socket that already listens there, or -1. */
    int local_fd;         /* For ipc, a SOCK_SEQPACKET socket that listens at PATH.local, or -1. */
    mode_t mode;          /* Of the socket files that the server makes. */
    const char *secret_key; /* For tcp: the daemon's CURVE key in Z85, or NULL for plain tcp. */
};

#endif
