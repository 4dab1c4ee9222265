/* What the log says of clients. Each kind of warning has a throttle of its own, so that a flood of
 * one hides none of the others. */
#ifndef DAEMON_IO_LINK_JOURNAL_H
#define DAEMON_IO_LINK_JOURNAL_H

#include "daemon/core/session/session.h"
#include "daemon/system/throttle.h"

/* Starts zeroed. */
struct journal {
    bool stopping; /* Sessions then end as a matter of course. */
    struct throttle refusals[STATUS_COUNT], endings[STATUS_COUNT], shortages[STATUS_COUNT];
};

/* How the log names one client. */
struct journal_name {
    char origin[64]; /* From the transport: a process, or an address. */
};

/* A client that got no session. */
void journal_refusal(struct journal *journal, const char *origin, const struct error *reason);

void journal_opening(const struct journal_name *name, const struct session *session);

/* Before the session is closed. It is a warning if the daemon has ended it. */
void journal_closing(struct journal *journal, const struct journal_name *name,
                     const struct session *session);

/* A request that failed. It is a warning if the daemon was short of something. */
void journal_failure(struct journal *journal, const struct journal_name *name,
                     const struct session *session, const struct reply *reply);

#endif
