#include "daemon/core/dispatch.h"

#include <inttypes.h>

#include "daemon/core/commit.h"
#include "daemon/core/lookup.h"
#include "daemon/core/product.h"
#include "daemon/core/region.h"
#include "daemon/core/transfer.h"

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
        else if (!job_receive(job, request->payload, request->payload_bytes))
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
    const bool is_work = kind != REQUEST_PING && kind != REQUEST_STATS && kind != REQUEST_CLOSE;
    const bool takes_input =
        kind == REQUEST_PROBLEM || kind == REQUEST_TENSOR_WRITE || kind == REQUEST_SET_PUT;
    if (request->refusal)
        return (*error = *request->refusal).status;
    if (is_work && session->core->draining)
        return failure(error, STATUS_DISCONNECTED, "the daemon is shutting down");
    if (request->input_bytes > (takes_input ? (uint64_t)LIMIT_SPAN : 0))
        return failure(error, STATUS_INVALID,
                       "the request cannot take an input of %" PRIu64 " bytes",
                       request->input_bytes);
    return STATUS_OK;
}

static void serve_control(struct session *session, const struct request *request)
{
    struct job *job = job_create(session, request, NULL, sizeof *job);
    if (!job)
        return;
    job->result.with_stats = request->kind == REQUEST_STATS;
    if (request->kind == REQUEST_CLOSE) {
        if (handles_find(&session->handles, request->handle))
            handles_remove(&session->handles, request->handle);
        else
            error_format(&job->error, STATUS_NOT_FOUND, "this session has no handle %" PRIu64,
                         request->handle);
    }
    job_end(job);
}

static void refuse(struct session *session, const struct request *request,
                   const struct error *error)
{
    struct view target = {0};
    if (request->kind == REQUEST_PROBLEM)
        target = request->problem.views[OPERAND_D];
    if (request->kind == REQUEST_TENSOR_WRITE)
        target = transfer_target(&request->transfer);
    task_refuse(session, request, &target, error);
}

/* Each fills `error`, and makes no job, when it refuses the request. */
static enum status serve(struct session *session, const struct request *request,
                         struct error *error)
{
    switch (request->kind) {
    case REQUEST_PROBLEM:
        return product_submit(session, request, error);
    case REQUEST_REGION_CREATE:
        return region_create(session, request, error);
    case REQUEST_TENSOR_CREATE:
        return transfer_create(session, request, error);
    case REQUEST_TENSOR_WRITE:
    case REQUEST_TENSOR_READ:
        return transfer_submit(session, request, error);
    case REQUEST_SET_PUT:
        return commit_put(session, request, error);
    case REQUEST_SET_REMOVE:
        return commit_remove(session, request, error);
    case REQUEST_SET_OPEN:
        return lookup_open(session, request, error);
    case REQUEST_SET_LIST:
        return lookup_list(session, request, error);
    default:
        serve_control(session, request);
        return STATUS_OK;
    }
}

void dispatch_request(struct session *session, const struct request *request)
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
    if (check_request(session, request, &error) || serve(session, request, &error))
        refuse(session, request, &error);
}
