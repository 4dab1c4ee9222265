/* Tells a slow link from a dead one, by the bytes that cross a client's tcp connection. */
#ifndef DAEMON_IO_ZMQ_GAUGE_H
#define DAEMON_IO_ZMQ_GAUGE_H

#include "daemon/io/link/link.h"
#include "proto/wire/traffic.h"

struct gauge {
    struct list in_gauges; /* In the order in which they are due. */
    struct link *link;
    int socket;
    uint64_t due_ns;
    struct traffic last;
    bool had_message; /* The transport sets it for each whole message. */
};

void gauge_init(struct gauge *gauge, struct link *link);
void gauge_fini(struct gauge *gauge);

/* The socket stays libzmq's. It may come to be another connection's, which misleads only until the
 * next Probe finds that the client has gone. */
void gauge_start(struct gauge *gauge, struct list *gauges, int socket);

/* Reads a few of those that are due. True when more are. */
bool gauges_read(struct list *gauges, uint64_t now_ns);

#endif
