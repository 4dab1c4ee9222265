/* The core's parts. Only the files at the top of daemon/core see this. */
#ifndef DAEMON_CORE_STATE_H
#define DAEMON_CORE_STATE_H

#include "daemon/core/core.h"
#include "daemon/core/run/board.h"
#include "daemon/core/sets/sets.h"

struct core {
    struct host host;
    struct ledger ledger;
    struct sessions sessions;
    struct sets sets;
    struct runs runs;
    struct board *boards;
    size_t board_count;

    uint64_t start_ns;
    bool draining;
    struct error failure;
};

/* A session, with what the layers above keep for it. */
struct client {
    struct session session;
    struct flow flow;
    struct core *core;
};

static inline struct client *client_of(const struct session *session)
{
    return container_of(session, struct client, session);
}

#endif
