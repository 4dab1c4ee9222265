/* The ZeroMQ clients of one endpoint, behind a ROUTER socket. */
#ifndef DAEMON_IO_ROUTER_H
#define DAEMON_IO_ROUTER_H

#include "daemon/io/link/link.h"
#include "daemon/io/link/listener.h"
#include "daemon/io/zmq/zsocket.h"

enum {
    ROUTER_BUCKETS = 1024
};

struct router {
    struct zsocket zsocket;
    struct links *links;
    struct list buckets[ROUTER_BUCKETS]; /* Clients, by routing id. */
    struct list blocked;                 /* Those whose queue was full. */
    struct list gauges;
    bool is_tcp; /* Set it before router_open. */
};

/* Takes over `fd`, a socket that already listens at the endpoint. After a failure
 * too, close `zsocket`; but close the links first. */
enum status router_open(struct router *router, uv_loop_t *loop, void *context, struct links *links,
                        const struct listener *listener, int fd, struct error *error);

/* The endpoint, with its real port. */
void router_describe(struct router *router, char *endpoint, size_t size);

/* Serves some of the messages that wait. False when there was nothing to do. */
bool router_poll(struct router *router, uint64_t now_ns);

/* Tries the blocked clients again: a ROUTER does not say when one has room. */
void router_retry(struct router *router);

#endif
