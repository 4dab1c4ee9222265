#include "daemon/core/session/ration.h"

#include <inttypes.h>

enum {
    MODEST_REGIONS = 16,
    MODEST_BOOKKEEPING_BYTES = 2 * LIMIT_EAGER_BYTES,

    /* With what each keeps alive, rounded up. */
    HANDLE_BYTES = 384,
    JOB_BYTES = 6144, /* Its plan may be its own. */
    LISTED_BYTES = 512
};

/* `own` and `total` include what is asked for. */
static enum status check(const char *what, uint64_t own, uint64_t modest, uint64_t total,
                         uint64_t limit, struct error *error)
{
    if (total <= (own <= modest ? limit : limit - limit / 4))
        return STATUS_OK;
    return failure(error, STATUS_QUOTA,
                   "the daemon is short of %s: all sessions would hold %" PRIu64
                   " and this one %" PRIu64 ", but the limit is %" PRIu64
                   ", and its last quarter is for sessions with at most %" PRIu64,
                   what, total, own, limit, modest);
}

enum status ration_check_region(const struct session *session, struct error *error)
{
    return check("regions", session->handles.region_count + 1, MODEST_REGIONS,
                 session->tenant->ledger->region_count + 1, session->host->settings.regions, error);
}

enum status ration_check_request(const struct session *session, const struct request *request,
                                 struct error *error)
{
    const struct sessions *all = session->all;
    const uint64_t asked = ration_request_bytes(request);
    const uint64_t own = (uint64_t)session->handles.table.count * HANDLE_BYTES +
                         session->request_bytes + session->handles.held_bytes[BUFFER_KEPT];
    const uint64_t total = all->handle_count * HANDLE_BYTES + all->request_bytes + all->kept_bytes;
    return check("bytes for handles and open requests", own + asked, MODEST_BOOKKEEPING_BYTES,
                 total + asked, session->host->settings.bookkeeping_bytes, error);
}

uint64_t ration_request_bytes(const struct request *request)
{
    const bool has_views = request->kind == REQUEST_COMPUTE || request->kind == REQUEST_KEEP;
    const uint64_t listed = has_views ? request->compute.listed_count : 0;
    return JOB_BYTES + listed * LISTED_BYTES + request->encoded_bytes + request->payload_bytes;
}
