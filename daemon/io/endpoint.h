/* One place where the daemon listens: a router and, on ipc, the local channel's socket. */
#ifndef DAEMON_IO_ENDPOINT_H
#define DAEMON_IO_ENDPOINT_H

#include "daemon/io/ipc.h"
#include "daemon/io/local/channel.h"
#include "daemon/io/zmq/router.h"

struct endpoint {
    struct list link;
    struct router router;
    struct ipc ipc;
    struct channels *channels;
    uv_poll_t acceptor;
    int local_fd; /* Or -1. */
    bool paused;  /* For want of descriptors. */
};

/* It starts zeroed, and needs endpoint_close even after a failure. */
enum status endpoint_open(struct endpoint *endpoint, void *context, struct channels *channels,
                          const struct listener *listener, struct error *error);

/* Its memory must last until the loop has run again. */
void endpoint_close(struct endpoint *endpoint);

/* Whether something had no room, so that endpoint_retry is needed soon. */
bool endpoint_is_held_up(const struct endpoint *endpoint);
void endpoint_retry(struct endpoint *endpoint);

#endif
