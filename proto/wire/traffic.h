/* What the kernel has seen of a tcp connection. libzmq shows only whole messages, and on a slow
 * link one of those can take longer than any timeout. */
#ifndef PROTO_WIRE_TRAFFIC_H
#define PROTO_WIRE_TRAFFIC_H

#include <stdbool.h>
#include <stdint.h>

struct traffic {
    uint64_t received_bytes, delivered_bytes;
    uint32_t quiet_ms; /* Since the last byte was received. */
    bool is_backed_up; /* Bytes are waiting for the link to have room. */
};

/* All zero for anything but a tcp socket. It only looks, so the socket may be libzmq's. */
struct traffic traffic_read(int socket);

#endif
