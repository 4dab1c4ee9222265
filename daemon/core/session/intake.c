#include "daemon/core/session/intake.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/core/session/precedence.h"

/* Bounds what waits in ZeroMQ's queues, where it is a second copy. */
enum {
    CREDIT_WINDOW_BYTES = 16 << 20
};

/* Starts a job whose input, or its window, is whole; or asks for more of it. */
static void advance_input(struct job *job)
{
    const struct stream *input = &job->input;
    const uint64_t end_bytes = stream_window_end(input);
    if (input->done_bytes == end_bytes) {
        job_set_state(job, JOB_STARTED);
        job->ops->start(job);
        return;
    }
    if (job->credit_bytes == end_bytes ||
        job->credit_bytes - input->done_bytes > CREDIT_WINDOW_BYTES / 2)
        return;
    job->credit_bytes = MIN(input->done_bytes + CREDIT_WINDOW_BYTES, end_bytes);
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

    if (job->eager_bytes)
        memcpy(job->input.data, eager_input, job->eager_bytes);
    else if (job->input.size_bytes)
        outbox_expect_progress(job->session);
    job->input.done_bytes = job->credit_bytes = job->eager_bytes;
    job_set_state(job, JOB_RECEIVING);
    advance_input(job);
    return true;
}

void intake_submit(struct job *job, const struct request *request)
{
    static const struct error no_room = {STATUS_NO_MEMORY, "the daemon has no memory for an input"};
    struct session *session = job->session;
    if (list_is_empty(&session->admissions) && try_admit(job, request->payload))
        return;
    if (job->eager_bytes) {
        if (!(job->early_input = malloc(job->eager_bytes))) {
            job_fail(job, &no_room);
            return;
        }
        memcpy(job->early_input, request->payload, job->eager_bytes);
    }
    list_append(&session->admissions, &job->in_queue);
    if (!list_is_linked(&session->in_admitting))
        list_append(&session->all->admitting, &session->in_admitting);
}

void intake_admit_waiting(struct sessions *all)
{
    all->host->room_changed = false;
    list_for_each(struct session, session, &all->admitting, in_admitting) {
        struct job *job;
        while ((job = list_first(&session->admissions, struct job, in_queue)) &&
               try_admit(job, job->early_input))
            precedence_end(all, job);
        if (!job)
            list_remove(&session->in_admitting);
    }
}

void intake_move_window(struct job *job)
{
    job->input.first_bytes = job->input.done_bytes;
    outbox_expect_progress(job->session);
    job_set_state(job, JOB_RECEIVING);
    advance_input(job);
}

bool intake_receive(struct job *job, const void *data, uint64_t size_bytes)
{
    if (job->state == JOB_ENDED || job->error.status || size_bytes == 0)
        return true;
    if (job->state != JOB_RECEIVING || size_bytes > job->credit_bytes - job->input.done_bytes)
        return false;
    memcpy(stream_cursor(&job->input), data, size_bytes);
    job->input.done_bytes += size_bytes;
    job->session->progress_ns = job->session->host->now_ns;
    advance_input(job);
    return true;
}
