/* ZeroMQ's authentication handler. Without one, CURVE admits anyone who knows the daemon's public
 * key, and a plain client may claim any User-Id; so it must be open before a router binds.
 *
 * It gives each connection a User-Id that holds a serial number and the peer, which every later
 * message then carries.
 */
#ifndef DAEMON_IO_ZAP_H
#define DAEMON_IO_ZAP_H

#include "daemon/io/link/peer.h"
#include "daemon/io/zmq/zsocket.h"
#include "daemon/system/throttle.h"

/* For ZMQ_ZAP_DOMAIN. */
#define ZAP_DOMAIN_IPC "ipc"
#define ZAP_DOMAIN_TCP "tcp"

struct zap {
    struct zsocket zsocket;
    const struct server_hooks *hooks;
    uint64_t serial;
    struct throttle refusals;
};

enum status zap_open(struct zap *zap, uv_loop_t *loop, void *context,
                     const struct server_hooks *hooks, struct error *error);

/* Answers the requests that wait. */
void zap_poll(struct zap *zap);

/* The serial number of the connection that a frame came over, or 0 if it was not admitted here.
 * `peer` may be NULL. */
uint64_t zap_identify(const zmq_msg_t *frame, struct peer *peer);

#endif
