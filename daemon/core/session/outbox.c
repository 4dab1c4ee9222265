#include "daemon/core/session/outbox.h"

#include "daemon/core/session/session.h"

void outbox_init(struct outbox *outbox)
{
    *outbox = (struct outbox){0};
    list_init(&outbox->notices);
    list_init(&outbox->outputs);
    list_init(&outbox->collected);
}

void outbox_announce(struct session *session)
{
    if (!session->closed && !list_is_linked(&session->in_replying))
        list_append(&session->all->replying, &session->in_replying);
}

void outbox_expect_progress(struct session *session)
{
    if (!session_awaits_client(session))
        session->progress_ns = session->host->now_ns;
    host_expect_sweep(session->host);
}

void outbox_add(struct job *job)
{
    struct session *session = job->session;
    const bool has_output = job->state >= JOB_STARTED && job->output.size_bytes;
    if (has_output)
        outbox_expect_progress(session);
    list_remove(&job->in_queue);
    list_append(has_output ? &session->outbox.outputs : &session->outbox.notices, &job->in_queue);
    outbox_announce(session);
}

struct session *outbox_next(struct list *turn)
{
    struct session *session = list_first(turn, struct session, in_replying);
    if (session)
        list_remove(&session->in_replying);
    return session;
}

static void collect_result(struct outbox *outbox, struct job *job, struct reply *reply)
{
    reply->kind = REPLY_RESULT;
    if (job->error.status)
        reply->error = &job->error;
    else
        reply->result = &job->result;
    list_append(&outbox->collected, &job->in_queue);
}

static void collect_notice(struct outbox *outbox, struct job *job, struct reply *reply)
{
    *reply = (struct reply){.kind = REPLY_CREDIT, .id = job->id, .credit_bytes = job->credit_bytes};
    list_remove(&job->in_queue);
    if (job->state == JOB_ENDED)
        collect_result(outbox, job, reply);
}

static void collect_output(struct outbox *outbox, struct job *job, uint64_t room_bytes,
                           struct reply *reply)
{
    struct stream *output = &job->output;
    const uint64_t left = stream_window_end(output) - output->done_bytes;
    *reply = (struct reply){.kind = REPLY_OUTPUT,
                            .id = job->id,
                            .payload = stream_cursor(output),
                            .payload_bytes = (uint32_t)(left < room_bytes ? left : room_bytes)};
    output->done_bytes += reply->payload_bytes;
    outbox->sent_bytes += reply->payload_bytes;
    list_remove(&job->in_queue);
    if (output->done_bytes == output->size_bytes)
        collect_result(outbox, job, reply);
    else if (reply->payload_bytes == left)
        list_append(&outbox->collected, &job->in_queue);
    else
        list_append(&outbox->outputs, &job->in_queue);
}

size_t outbox_collect(struct session *session, struct reply *replies, size_t capacity,
                      bool outputs_only)
{
    struct outbox *outbox = &session->outbox;
    size_t count = 0;
    if (outbox->probe_due)
        replies[count++] = (struct reply){.kind = REPLY_PROBE};
    outbox->probe_due = false;

    struct job *job;
    while (!outputs_only && count < capacity &&
           (job = list_first(&outbox->notices, struct job, in_queue))) {
        collect_notice(outbox, job, &replies[count++]);
        if (job->result.set_count || job->result.with_stats || job->result.fd >= 0)
            return count; /* It may fill an envelope, or the socket, by itself. */
    }

    const uint64_t window =
        LIMIT_OUTPUT_WINDOW_BYTES - (outbox->sent_bytes - outbox->acknowledged_bytes);
    uint64_t room = window < LIMIT_PAYLOAD_BYTES ? window : LIMIT_PAYLOAD_BYTES;
    while (count < capacity && room && (job = list_first(&outbox->outputs, struct job, in_queue))) {
        collect_output(outbox, job, room, &replies[count]);
        room -= replies[count++].payload_bytes;
        session->progress_ns = session->host->now_ns;
    }
    return count;
}
