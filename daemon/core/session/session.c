#include "daemon/core/session/session.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* ZeroMQ tells that a peer has left only when it is sent something. */
#define PROBE_INTERVAL_NS (1000 * NS_PER_MS)

enum {
    SESSION_WORKERS = 2
};

void sessions_init(struct sessions *all, struct host *host)
{
    /* The serial starts from the time, so that the handles of an earlier run mean nothing. */
    *all = (struct sessions){.host = host,
                             .deadline_ns = NEVER,
                             .handle_serial = host->now_ns / 1000 % (UINT64_C(1) << 42)};
    list_init(&all->open);
    list_init(&all->closed);
    list_init(&all->replying);
    list_init(&all->admitting);
    list_init(&all->timed);
}

void session_init(struct session *session, struct sessions *all, struct tenant *tenant,
                  struct vault *vault, const struct session_options *options)
{
    *session = (struct session){.all = all,
                                .host = all->host,
                                .tenant = tenant,
                                .identity = options->identity,
                                .number = ++all->last_number,
                                .origin = options->origin,
                                .vault = vault,
                                .link = options->link,
                                .local = options->local,
                                .takes_pages = options->takes_pages};
    list_init(&session->in_replying);
    list_init(&session->in_admitting);
    list_init(&session->jobs);
    list_init(&session->admissions);
    outbox_init(&session->outbox);
    list_append(&all->open, &session->in_all);
    all->count++;
    tenant->stats.sessions++;
    session_hear(session, 0);
    if (!session->local)
        host_expect_sweep(all->host);
}

void session_hear(struct session *session, uint64_t received_bytes)
{
    struct outbox *outbox = &session->outbox;
    session->heard_ns = session->probed_ns = host_read_clock(session->host);
    if (received_bytes > outbox->sent_bytes) {
        session_end(session, STATUS_INVALID,
                    "the client acknowledged %" PRIu64 " bytes, but was sent %" PRIu64,
                    received_bytes, outbox->sent_bytes);
    } else if (received_bytes > outbox->acknowledged_bytes) {
        outbox->acknowledged_bytes = received_bytes;
        if (!list_is_empty(&outbox->outputs))
            outbox_announce(session);
    }
}

void session_hear_traffic(struct session *session)
{
    session->heard_ns = session->progress_ns = host_read_clock(session->host);
}

void session_end(struct session *session, enum status status, const char *format, ...)
{
    if (session->ending.status)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(session->ending.message, sizeof session->ending.message, format, arguments);
    va_end(arguments);
    session->ending.status = status;
    list_for_each(struct job, job, &session->jobs, in_session)
        job_fail(job, &session->ending);
    outbox_announce(session);
}

enum status session_end_other(const struct session *session, uint64_t number, struct error *error)
{
    if (!session->identity.admin)
        return failure(error, STATUS_DENIED, "only an administrator may end a session");
    if (number == session->number)
        return failure(error, STATUS_INVALID, "session %" PRIu64 " is the one that asks", number);
    list_for_each(struct session, other, &session->all->open, in_all) {
        if (other->number != number)
            continue;
        session_end(other, STATUS_DISCONNECTED, "an administrator ended the session");
        return STATUS_OK;
    }
    return failure(error, STATUS_NOT_FOUND, "there is no session %" PRIu64, number);
}

void session_close(struct session *session)
{
    session->closed = true;
    session_end(session, STATUS_DISCONNECTED, "the client has left");
    handles_remove_all(session);
    list_remove(&session->in_replying);
    list_remove(&session->in_admitting);
    list_remove(&session->in_all);
    list_append(&session->all->closed, &session->in_all);
    session->all->count--;
    session->tenant->stats.sessions--;
}

bool session_reap(struct session *session)
{
    list_for_each(struct job, job, &session->jobs, in_session)
        if (job->state == JOB_ENDED)
            job_destroy(job);
    if (session->job_count == 0)
        list_remove(&session->in_all);
    return session->job_count == 0;
}

void session_release_replies(struct session *session)
{
    list_for_each(struct job, job, &session->outbox.collected, in_queue) {
        list_remove(&job->in_queue);
        if (job->state == JOB_ENDED)
            job_destroy(job);
        else
            job->ops->start(job);
    }
}

bool session_take_worker(struct session *session)
{
    if (session->worker_count == SESSION_WORKERS)
        return false;
    session->worker_count++;
    return true;
}

void session_return_worker(struct session *session)
{
    session->worker_count--;
    session->host->room_changed = true;
}

void session_probe(struct session *session)
{
    session->probed_ns = session->host->now_ns;
    session->outbox.probe_due = true;
    outbox_announce(session);
}

bool session_sweep(struct session *session)
{
    const struct settings *settings = &session->host->settings;
    const uint64_t now_ns = session->host->now_ns;
    if (session_awaits_client(session) &&
        now_ns - session->progress_ns > settings->stall_ms * NS_PER_MS)
        session_end(session, STATUS_DISCONNECTED,
                    "the session expired: an upload or an unread result stood still for %u ms",
                    settings->stall_ms);
    if (session->local)
        return session_awaits_client(session);

    if (now_ns - session->heard_ns > settings->lease_ms * NS_PER_MS)
        session_end(session, STATUS_DISCONNECTED, "the session's lease of %u ms ran out",
                    settings->lease_ms);
    if (now_ns - session->probed_ns >= PROBE_INTERVAL_NS)
        session_probe(session);
    return true;
}
