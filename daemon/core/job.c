#include "daemon/core/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/core/outbox.h"
#include "daemon/core/precedence.h"
#include "daemon/core/set.h"

/* Bounds what waits in ZeroMQ's queues, where it is a second copy. */
enum {
    CREDIT_WINDOW_BYTES = 16 << 20
};

void *job_create(struct session *session, const struct request *request, const struct job_ops *ops,
                 size_t size_bytes)
{
    struct core *core = session->core;
    struct job *job = calloc(1, size_bytes);
    if (!job) {
        session_end(session, STATUS_NO_MEMORY, "the daemon has no memory for another request");
        return NULL;
    }
    job->ops = ops;
    job->session = session;
    job->id = request->id;
    job->encoded_bytes = request->encoded_bytes;
    job->eager_bytes = request->payload_bytes;
    job->input.size_bytes = request->input_bytes;
    job->result.fd = -1;
    list_init(&job->in_queue);
    list_init(&job->in_timed);
    list_append(&session->jobs, &job->in_session);
    session->job_count++;
    session->encoded_bytes += job->encoded_bytes;
    session->eager_bytes += job->eager_bytes;
    session->tenant->stats.open_requests++;
    core->job_count++;
    if (request->deadline_ms) {
        job->deadline_ms = request->deadline_ms;
        job->deadline_ns = core->now_ns + request->deadline_ms * NS_PER_MS;
        list_append(&core->timed, &job->in_timed);
        if (job->deadline_ns < core->deadline_ns)
            core->deadline_ns = job->deadline_ns;
    }
    return job;
}

static void leave_receiving(struct job *job, int state)
{
    job->session->receiving_count -= job->state == JOB_RECEIVING;
    job->state = state;
    list_remove(&job->in_queue);
}

/* Starts a job whose input is whole, or asks for more of it. */
static void advance_input(struct job *job)
{
    const struct stream *input = &job->input;
    if (input->done_bytes == input->size_bytes) {
        leave_receiving(job, JOB_STARTED);
        job->ops->start(job);
        return;
    }
    if (job->credit_bytes == input->size_bytes ||
        job->credit_bytes - input->done_bytes > CREDIT_WINDOW_BYTES / 2)
        return;
    const uint64_t end = input->done_bytes + CREDIT_WINDOW_BYTES;
    job->credit_bytes = end < input->size_bytes ? end : input->size_bytes;
    outbox_add(job);
}

/* False when the job must wait. */
static bool try_admit(struct job *job, const void *eager_input)
{
    struct error error;
    const enum verdict verdict = job->ops->admit(job, &error);
    if (verdict == VERDICT_REFUSED)
        job_fail(job, &error);
    if (verdict != VERDICT_GRANTED) {
        if (verdict != VERDICT_WAIT)
            job->obstacle = verdict;
        return verdict == VERDICT_REFUSED;
    }
    if (job->state != JOB_QUEUED)
        return true;

    list_remove(&job->in_queue);
    if (job->eager_bytes)
        memcpy(job->input.data, eager_input, job->eager_bytes);
    else if (job->input.size_bytes)
        session_expect_progress(job->session);
    job->input.done_bytes = job->credit_bytes = job->eager_bytes;
    job->state = JOB_RECEIVING;
    job->session->receiving_count++;
    advance_input(job);
    return true;
}

void job_submit(struct job *job, const struct request *request)
{
    struct session *session = job->session;
    if (list_is_empty(&session->admissions) && try_admit(job, request->payload))
        return;
    if (job->eager_bytes) {
        if (!(job->early_input = malloc(job->eager_bytes))) {
            session_end(session, STATUS_NO_MEMORY, "the daemon has no memory for an input");
            return;
        }
        memcpy(job->early_input, request->payload, job->eager_bytes);
    }
    list_append(&session->admissions, &job->in_queue);
    if (!list_is_linked(&session->in_admitting))
        list_append(&session->core->admitting, &session->in_admitting);
}

void jobs_admit(struct core *core)
{
    core->room_changed = false;
    list_for_each(struct session, session, &core->admitting, in_admitting) {
        struct job *job;
        while ((job = list_first(&session->admissions, struct job, in_queue)) &&
               try_admit(job, job->early_input))
            precedence_end(core, job);
        if (!job)
            list_remove(&session->in_admitting);
    }
}

bool job_receive(struct job *job, const void *data, uint64_t size_bytes)
{
    if (job->state == JOB_ENDED || job->error.status || size_bytes == 0)
        return true;
    if (job->state != JOB_RECEIVING || size_bytes > job->credit_bytes - job->input.done_bytes)
        return false;
    memcpy(job->input.data + job->input.done_bytes, data, size_bytes);
    job->input.done_bytes += size_bytes;
    job->session->progress_ns = job->session->core->now_ns;
    advance_input(job);
    return true;
}

void job_fail(struct job *job, const struct error *error)
{
    if (job->state == JOB_ENDED || job->error.status)
        return;
    job->error = *error;
    job->session->core->room_changed = true; /* It may have held up the admissions behind it. */
    precedence_end(job->session->core, job);
    leave_receiving(job, JOB_STARTED);
    if (job->ops)
        job->ops->abort(job);
    else
        job_end(job);
}

void job_end(struct job *job)
{
    leave_receiving(job, JOB_ENDED);
    list_remove(&job->in_timed);
    if (job->error.status) {
        job->session->tenant->stats.errors[job->error.status]++;
        job->output.size_bytes = 0;
    }
    outbox_add(job);
}

void job_end_with_handle(struct job *job, struct object *object)
{
    struct session *session = job->session;
    if (!job->error.status && !session->ending.status)
        handles_add(&session->handles, object, ++session->core->handle_serial, &job->result.handle,
                    &job->error);
    job_end(job);
}

void job_refuse(struct session *session, const struct request *request, const struct error *error)
{
    struct job *job = job_create(session, request, NULL, sizeof *job);
    if (job)
        job_fail(job, error);
}

void jobs_expire(struct core *core)
{
    struct job *job;
    struct list pending;
    core->deadline_ns = NEVER;
    /* Failing one job can end others, so each is taken from the front. */
    list_move_all(&pending, &core->timed);
    while ((job = list_first(&pending, struct job, in_timed))) {
        list_remove(&job->in_timed);
        if (job->deadline_ns <= core->now_ns) {
            struct error error;
            error_format(&error, STATUS_DEADLINE, "its deadline of %u ms passed", job->deadline_ms);
            job_fail(job, &error);
            continue;
        }
        list_append(&core->timed, &job->in_timed);
        if (job->deadline_ns < core->deadline_ns)
            core->deadline_ns = job->deadline_ns;
    }
}

void job_destroy(struct job *job)
{
    struct session *session = job->session;
    if (job->ops)
        job->ops->fini(job);
    for (size_t i = 0; i < job->result.set_count; i++)
        object_drop(&job->result.sets[i]->object);
    free(job->result.sets);
    if (job->result.fd >= 0)
        close(job->result.fd);
    free(job->early_input);
    list_remove(&job->in_session);
    list_remove(&job->in_queue);
    session->job_count--;
    session->encoded_bytes -= job->encoded_bytes;
    session->eager_bytes -= job->eager_bytes;
    session->tenant->stats.open_requests--;
    session->core->job_count--;
    free(job);
}
