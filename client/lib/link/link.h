/* One transport connection to a daemon: the local channel, or ZeroMQ. A link never blocks and never
 * reconnects. Everything but `is_ready` runs under the connection's lock. */
#ifndef CLIENT_LIB_LINK_LINK_H
#define CLIENT_LIB_LINK_LINK_H

#include <poll.h>

#include "client/lib/link/target.h"
#include "proto/wire/incoming.h"

enum {
    LINK_DESCRIPTORS = 2
};

enum link_end {
    LINK_CLOSE,   /* Give what has been sent a moment to leave. */
    LINK_DROP,    /* The daemon is gone, or given up on. */
    LINK_ABANDON, /* In a forked child: the link is still the parent's. */
};

struct link;

struct link_methods {
    /* Starts a message, once the last has been flushed, and gives the place for its payload. NULL
     * without memory. Fill it, and flush. */
    uint8_t *(*start)(struct link *link, const uint8_t *envelope, size_t envelope_bytes,
                      size_t payload_bytes);

    /* Sends what it can of the message. True when nothing is left. */
    bool (*flush)(struct link *link);

    /* Gives the next whole message, valid until the next call. A link that has failed and gives
     * none can only be ended. */
    bool (*receive)(struct link *link, struct incoming *message);

    /* Prepares a poll for a message, for room to flush, or for news of the link itself, which comes
     * on the first descriptor. False when there is no need to wait. */
    bool (*arm)(struct link *link, struct pollfd descriptors[LINK_DESCRIPTORS]);

    /* Reads the news, at the cost of a system call. */
    void (*check)(struct link *link);

    /* How long ago the last byte came, even of a message that is not whole yet; or UINT64_MAX
     * where the link cannot tell. */
    uint64_t (*quiet_ms)(const struct link *link);

    void (*end)(struct link *link, enum link_end how);

    /* Local only, once a message has come. Whether `receive` or `flush` would advance: for the
     * watcher to spin on. */
    bool (*is_ready)(const struct link *link);

    /* Local only. The memfd of a region whose Result has come, now the caller's; or -1. */
    int (*take_region)(struct link *link, uint64_t handle);
};

struct link {
    const struct link_methods *methods;
    const struct target *target;
    size_t batch_bytes;   /* The payload beyond which a longer message gains nothing. */
    struct error failure; /* Once set, the link is dead; earlier messages can still be received. */
};

/* `target` outlives the link. Both may succeed and set `failure` later. */
enum status link_open_local(const struct target *target, struct link **link, struct error *error);
enum status link_open_zmq(const struct target *target, struct link **link, struct error *error);

static inline bool link_is_local(const struct link *link)
{
    return link->methods->take_region != NULL;
}

#endif
