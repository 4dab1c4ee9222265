/* The way into the core for a request. */
#include <inttypes.h>

#include "daemon/core/run/submit.h"
#include "daemon/core/session/intake.h"
#include "daemon/core/session/kept.h"
#include "daemon/core/session/ration.h"
#include "daemon/core/session/region_job.h"
#include "daemon/core/sets/commit.h"
#include "daemon/core/sets/loading.h"
#include "daemon/core/sets/lookup.h"
#include "daemon/core/sets/warming.h"
#include "daemon/core/state.h"

static void serve_open_job(struct session *session, const struct request *request)
{
    static const struct error cancelled = {STATUS_CANCELLED, "it was cancelled"};
    /* A client's Ping waits behind its chunks, wanted or not, so each gets a sign of life. */
    if (request->kind == REQUEST_CHUNK && !session->local)
        session_probe(session);
    list_for_each(struct job, job, &session->jobs, in_session) {
        if (job->id != request->id)
            continue;
        if (request->refusal)
            job_fail(job, request->refusal);
        else if (request->kind == REQUEST_CANCEL)
            job_fail(job, &cancelled);
        else if (!intake_receive(job, request->payload, request->payload_bytes))
            session_end(session, STATUS_INVALID,
                        "request %" PRIu64 " sent more than its credit of %" PRIu64 " bytes",
                        job->id, job->credit_bytes);
        return;
    }
}

static enum status check_rules(const struct session *session, const struct request *request,
                               struct error *error)
{
    if (request->id <= session->last_id)
        return failure(error, STATUS_INVALID, "its id is not above the last, %" PRIu64,
                       session->last_id);
    if (request->payload_bytes && request->payload_bytes != request->input_bytes)
        return failure(error, STATUS_INVALID,
                       "it has a payload of %u bytes for an input of %" PRIu64,
                       request->payload_bytes, request->input_bytes);
    if (request->payload_bytes > LIMIT_EAGER_BYTES)
        return failure(error, STATUS_INVALID, "its eager input has %u bytes, but the limit is %d",
                       request->payload_bytes, LIMIT_EAGER_BYTES);
    if (session->job_count == LIMIT_OPEN_REQUESTS)
        return failure(error, STATUS_QUOTA, "the limit is %d open requests", LIMIT_OPEN_REQUESTS);
    if (session->eager_bytes + request->payload_bytes > LIMIT_EAGER_WINDOW_BYTES)
        return failure(error, STATUS_QUOTA, "the limit is %d bytes of open eager inputs",
                       LIMIT_EAGER_WINDOW_BYTES);
    if (session->encoded_bytes + request->encoded_bytes > LIMIT_OPEN_ENVELOPE_BYTES)
        return failure(error, STATUS_QUOTA, "the limit is %d bytes of open requests",
                       LIMIT_OPEN_ENVELOPE_BYTES);
    return STATUS_OK;
}

static enum status check_request(const struct session *session, const struct request *request,
                                 struct error *error)
{
    const enum request_kind kind = request->kind;
    const bool is_work = kind != REQUEST_PING && kind != REQUEST_STATS && kind != REQUEST_CLOSE &&
                         kind != REQUEST_SESSION_LIST && kind != REQUEST_SESSION_END;
    const bool takes_input = kind == REQUEST_COMPUTE || kind == REQUEST_TENSOR_WRITE ||
                             kind == REQUEST_SET_PUT || kind == REQUEST_SET_APPEND;
    if (request->refusal)
        return (*error = *request->refusal).status;
    if (is_work && client_of(session)->core->draining)
        return failure(error, STATUS_DISCONNECTED, "the daemon is shutting down");
    if (request->input_bytes > (takes_input ? (uint64_t)LIMIT_SPAN : 0))
        return failure(error, STATUS_INVALID,
                       "the request cannot take an input of %" PRIu64 " bytes",
                       request->input_bytes);
    return is_work ? ration_check_request(session, request, error) : STATUS_OK;
}

static enum status serve_control(struct session *session, const struct request *request,
                                 struct error *error)
{
    struct job *job = job_create(session, request, NULL, sizeof *job, error);
    if (!job)
        return error->status;
    job->result.of_sessions = request->kind == REQUEST_SESSION_LIST;
    job->result.with_stats = request->kind == REQUEST_STATS || job->result.of_sessions;
    if (request->kind == REQUEST_SESSION_END)
        session_end_other(session, request->session, &job->error);
    if (request->kind == REQUEST_CLOSE)
        handles_remove(session, request->handle, &job->error);
    job_end(job);
    return STATUS_OK;
}

/* Each fills `error`, and makes no job, when it refuses the request. */
static enum status serve(struct client *client, const struct request *request, struct error *error)
{
    struct session *session = &client->session;
    struct sets *sets = &client->core->sets;
    switch (request->kind) {
    case REQUEST_COMPUTE:
        return submit_compute(&client->flow, request, error);
    case REQUEST_KEEP:
        return kept_submit(session, request, error);
    case REQUEST_REGION_CREATE:
        return region_job_submit(session, request, error);
    case REQUEST_TENSOR_CREATE:
        return submit_tensor_create(&client->flow, request, error);
    case REQUEST_TENSOR_WRITE:
    case REQUEST_TENSOR_READ:
        return submit_transfer(&client->flow, request, error);
    case REQUEST_SET_PUT:
    case REQUEST_SET_APPEND:
    case REQUEST_SET_REMOVE:
        return commit_submit(sets, session, request, error);
    case REQUEST_SET_LOAD:
    case REQUEST_SET_UNLOAD:
        return loading_submit(sets, session, request, error);
    case REQUEST_SET_WARM:
        return warming_submit(sets, session, request, error);
    case REQUEST_SET_OPEN:
        return lookup_open(sets, session, request, error);
    case REQUEST_SET_TENSORS:
        return lookup_tensors(session, request, error);
    case REQUEST_SET_LIST:
        return lookup_list(sets, session, request, error);
    default:
        return serve_control(session, request, error);
    }
}

void core_dispatch(struct session *session, const struct request *request)
{
    struct error error;
    if (session->ending.status)
        return;
    if (request->kind == REQUEST_CHUNK || request->kind == REQUEST_CANCEL) {
        serve_open_job(session, request);
        return;
    }
    if (check_rules(session, request, &error)) {
        session_end(session, error.status, "request %" PRIu64 " broke the protocol: %s",
                    request->id, error.message);
        return;
    }
    session->last_id = request->id;
    struct client *client = client_of(session);
    if ((check_request(session, request, &error) || serve(client, request, &error)) &&
        !submit_refusal(&client->flow, request, &error))
        session_end(session, STATUS_NO_MEMORY, "the daemon has no memory for another request");
}
