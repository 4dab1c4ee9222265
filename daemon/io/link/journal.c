#include "daemon/io/link/journal.h"

#include <inttypes.h>

#include "daemon/system/log.h"
#include "proto/base/host.h"

enum {
    ENDINGS_BURST = 256, /* A lost network ends many sessions at once. */
    BURST = 16
};

static void write_line(enum log_level level, const struct journal_name *name,
                       const struct session *session, const char *event, const char *detail)
{
    log_write(level, "session %" PRIu64 " of tenant %s (%s) %s%s", session->number,
              session->identity.tenant, name->origin, event, detail);
}

void journal_refusal(struct journal *journal, const char *origin, const struct error *reason)
{
    if (throttle_pass(&journal->refusals[reason->status], BURST, host_now_ns()))
        log_warning("refused a client (%s): %s", origin, reason->message);
}

void journal_opening(const struct journal_name *name, const struct session *session)
{
    write_line(LOG_LEVEL_DEBUG, name, session, "opened over ",
               session->local ? "the local channel" : "ZeroMQ");
}

void journal_closing(struct journal *journal, const struct journal_name *name,
                     const struct session *session)
{
    const struct error *reason = &session->ending;
    if (!reason->status)
        write_line(LOG_LEVEL_DEBUG, name, session, "has left", "");
    else if (throttle_pass(&journal->endings[reason->status], ENDINGS_BURST, host_now_ns()))
        write_line(journal->stopping ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING, name, session,
                   "was ended: ", reason->message);
}

void journal_failure(struct journal *journal, const struct journal_name *name,
                     const struct session *session, const struct reply *reply)
{
    const enum status status = reply->error->status;
    const bool is_shortage =
        status == STATUS_QUOTA || status == STATUS_NO_MEMORY || status == STATUS_STORAGE;
    const bool warns =
        is_shortage && throttle_pass(&journal->shortages[status], BURST, host_now_ns());
    write_line(warns ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG, name, session,
               "had a request fail: ", reply->error->message);
}
