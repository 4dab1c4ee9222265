#include "daemon/core/session/job.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "daemon/core/session/precedence.h"
#include "daemon/core/session/ration.h"

static void set_deadline(struct job *job, uint32_t deadline_ms)
{
    struct sessions *all = job->session->all;
    job->deadline_ms = deadline_ms;
    job->deadline_ns = all->host->now_ns + host_paused_ns(all->host) + deadline_ms * NS_PER_MS;
    list_append(&all->timed, &job->in_timed);
    all->deadline_ns = MIN(all->deadline_ns, job->deadline_ns);
}

void *job_allocate(struct sessions *all, size_t size_bytes)
{
    struct job *job = spares_take(&all->spares, size_bytes);
    if (!job)
        return NULL;
    memset(job, 0, offsetof(struct job, error.message) + 1);
    memset(job + 1, 0, size_bytes - sizeof *job);
    job->size_bytes = size_bytes;
    return job;
}

void job_free(struct sessions *all, struct job *job)
{
    spares_return(&all->spares, job, job->size_bytes);
}

void job_init(struct job *job, struct session *session, const struct request *request,
              const struct job_ops *ops)
{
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
    session->all->job_count++;
    job->ration_bytes = ration_request_bytes(request);
    session->request_bytes += job->ration_bytes;
    session->all->request_bytes += job->ration_bytes;
    if (request->deadline_ms)
        set_deadline(job, request->deadline_ms);
}

void *job_create(struct session *session, const struct request *request, const struct job_ops *ops,
                 size_t size_bytes, struct error *error)
{
    struct job *job = job_allocate(session->all, size_bytes);
    if (job)
        job_init(job, session, request, ops);
    else
        error_format(error, STATUS_NO_MEMORY, "the daemon has no memory for another request");
    return job;
}

void job_set_state(struct job *job, enum job_state state)
{
    job->session->receiving_count += (state == JOB_RECEIVING) - (job->state == JOB_RECEIVING);
    job->state = state;
    list_remove(&job->in_queue);
}

void job_fail(struct job *job, const struct error *error)
{
    if (job->state == JOB_ENDED || job->error.status)
        return;
    job->error = *error;
    job->session->host->room_changed = true; /* It may have held up the admissions behind it. */
    precedence_end(job->session->all, job);
    job_set_state(job, JOB_STARTED);
    if (job->ops)
        job->ops->abort(job);
    else
        job_end(job);
}

void job_end(struct job *job)
{
    job_set_state(job, JOB_ENDED);
    list_remove(&job->in_timed);
    if (job->error.status) {
        job->session->tenant->stats.errors[job->error.status]++;
        job->output.size_bytes = 0;
    }
    outbox_add(job);
}

void job_end_with_handle(struct job *job, struct buffer *buffer)
{
    if (!job->error.status && !job->session->ending.status)
        handles_add(job->session, buffer, &job->result.handle, &job->error);
    job_end(job);
}

void jobs_expire(struct sessions *all)
{
    const uint64_t now_ns = all->host->now_ns + host_paused_ns(all->host);
    struct job *job;
    struct list pending;
    all->deadline_ns = NEVER;
    /* Failing one job can end others, so each is taken from the front. */
    list_move_all(&pending, &all->timed);
    while ((job = list_first(&pending, struct job, in_timed))) {
        list_remove(&job->in_timed);
        if (job->deadline_ns <= now_ns) {
            struct error error;
            error_format(&error, STATUS_DEADLINE, "its deadline of %u ms passed", job->deadline_ms);
            job_fail(job, &error);
            continue;
        }
        list_append(&all->timed, &job->in_timed);
        all->deadline_ns = MIN(all->deadline_ns, job->deadline_ns);
    }
}

void job_destroy(struct job *job)
{
    struct session *session = job->session;
    if (job->ops && job->ops->fini)
        job->ops->fini(job);
    if (job->result.fd >= 0)
        close(job->result.fd);
    free(job->early_input);
    list_remove(&job->in_session);
    list_remove(&job->in_queue);
    session->job_count--;
    session->encoded_bytes -= job->encoded_bytes;
    session->eager_bytes -= job->eager_bytes;
    session->tenant->stats.open_requests--;
    session->all->job_count--;
    session->request_bytes -= job->ration_bytes;
    session->all->request_bytes -= job->ration_bytes;
    job_free(session->all, job);
}
