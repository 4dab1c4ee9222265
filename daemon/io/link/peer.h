/* Who is at the other end of a link, and what the server's owner decides about them. */
#ifndef DAEMON_IO_LINK_PEER_H
#define DAEMON_IO_LINK_PEER_H

#include <sys/types.h>

#include "daemon/core/stats.h"

enum {
    CURVE_KEY_CHARS = 40
}; /* In Z85. */

/* What the transport vouches for. */
struct peer {
    enum {
        PEER_UID,
        PEER_KEY,
        PEER_ANONYMOUS
    } kind;
    uid_t uid;
    char key[CURVE_KEY_CHARS + 1];
};

struct server_hooks {
    void *context;

    /* False when the peer may not connect. */
    bool (*identify)(void *context, const struct peer *peer, struct identity *identity);

    /* The JSON for a Stats or a SessionList request, from malloc; or NULL. */
    char *(*format_stats)(const struct stats *stats);
    char *(*format_sessions)(const struct session_stats *sessions, size_t count);
};

#endif
