#include "daemon/core/session.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/core/unit.h"

/* ZeroMQ tells that a peer has left only when it is sent something. */
#define PROBE_INTERVAL_NS (1000 * NS_PER_MS)

enum {
    SESSION_WORKERS = 2
};

static struct unit *least_loaded(struct core *core)
{
    struct unit *best = core->units;
    for (struct unit *unit = best + 1; unit < core->units + core->unit_count; unit++)
        if (unit->stats.sessions < best->stats.sessions)
            best = unit;
    return best;
}

static enum status check_room(const struct core *core, const struct tenant *tenant,
                              const struct session_options *options, struct error *error)
{
    if (core->failure.status)
        return failure(error, core->failure.status, "%s", core->failure.message);
    if (core->draining)
        return failure(error, STATUS_DISCONNECTED, "the daemon is shutting down");
    if (options->names_device && options->device >= core->unit_count)
        return failure(error, STATUS_NOT_FOUND, "there is no device %u: the daemon has %zu",
                       options->device, core->unit_count);
    if (core->session_count >= core->settings.sessions)
        return failure(error, STATUS_QUOTA, "the daemon has its limit of %u sessions",
                       core->settings.sessions);
    if (tenant->stats.sessions >= tenant->settings.sessions)
        return failure(error, STATUS_QUOTA, "tenant %s has its quota of %u sessions",
                       tenant->stats.name, tenant->settings.sessions);
    return STATUS_OK;
}

static void init_lists(struct session *session)
{
    list_init(&session->in_replying);
    list_init(&session->in_admitting);
    list_init(&session->jobs);
    list_init(&session->admissions);
    outbox_init(&session->outbox);
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        fair_node_init(&session->lanes[lane].node);
        for (int priority = 0; priority < PRIORITY_COUNT; priority++)
            list_init(&session->lanes[lane].ready[priority]);
    }
}

enum status session_open(struct core *core, const struct session_options *options,
                         struct session **opened, struct error *error)
{
    struct tenant *tenant = tenant_get(core, options->identity.tenant);
    if (tenant && check_room(core, tenant, options, error))
        return error->status;
    struct session *session = tenant ? malloc(sizeof *session) : NULL;
    if (!session)
        return failure(error, STATUS_NO_MEMORY, "the daemon has no memory for another session");
    *session = (struct session){.core = core,
                                .tenant = tenant,
                                .identity = options->identity,
                                .unit = options->names_device ? &core->units[options->device]
                                                              : least_loaded(core),
                                .link = options->link,
                                .local = options->local};
    init_lists(session);
    list_append(&core->sessions, &session->in_core);
    core->session_count++;
    tenant->stats.sessions++;
    session->unit->stats.sessions++;
    session_hear(session, 0);
    if (!session->local)
        core_expect_sweep(core);
    *opened = session;
    return STATUS_OK;
}

void session_hear(struct session *session, uint64_t received_bytes)
{
    struct core *core = session->core;
    struct outbox *outbox = &session->outbox;
    session->heard_ns = session->probed_ns = core->now_ns = core->host.now_ns(core->host.context);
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

void session_close(struct session *session)
{
    struct core *core = session->core;
    session->closed = true;
    session_end(session, STATUS_DISCONNECTED, "the client has left");
    handles_fini(&session->handles);
    list_remove(&session->in_replying);
    list_remove(&session->in_admitting);
    list_remove(&session->in_core);
    list_append(&core->closed, &session->in_core);
    core->session_count--;
    session->tenant->stats.sessions--;
    session->unit->stats.sessions--;
    session_reap(session);
}

void session_reap(struct session *session)
{
    list_for_each(struct job, job, &session->jobs, in_session)
        if (job->state == JOB_ENDED)
            job_destroy(job);
    if (session->job_count)
        return;
    list_remove(&session->in_core);
    free(session);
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
    session->core->room_changed = true;
}

static bool awaits_client(const struct session *session)
{
    return session->receiving_count || !list_is_empty(&session->outbox.outputs);
}

void session_expect_progress(struct session *session)
{
    if (!awaits_client(session))
        session->progress_ns = session->core->now_ns;
    core_expect_sweep(session->core);
}

void session_probe(struct session *session)
{
    session->probed_ns = session->core->now_ns;
    session->outbox.probe_due = true;
    outbox_announce(session);
}

bool session_sweep(struct session *session)
{
    const struct settings *settings = &session->core->settings;
    const uint64_t now_ns = session->core->now_ns;
    if (awaits_client(session) && now_ns - session->progress_ns > settings->stall_ms * NS_PER_MS)
        session_end(session, STATUS_DISCONNECTED,
                    "the session expired: an upload or an unread result stood still for %u ms",
                    settings->stall_ms);
    if (session->local)
        return awaits_client(session);

    if (now_ns - session->heard_ns > settings->lease_ms * NS_PER_MS)
        session_end(session, STATUS_DISCONNECTED, "the session's lease of %u ms ran out",
                    settings->lease_ms);
    if (now_ns - session->probed_ns >= PROBE_INTERVAL_NS)
        session_probe(session);
    return true;
}
