/* A job is a request that has not been answered yet.
 *
 *   queued ──admit──▶ receiving ──input is whole──▶ started ──▶ ended ──replies collected──▶ freed
 *
 * A session's jobs are admitted in the order sent. A job may be failed in any state before it has
 * ended, but ends only when no worker or device is using its memory.
 */
#ifndef DAEMON_CORE_JOB_H
#define DAEMON_CORE_JOB_H

#include "daemon/core/memory/buffer.h"
#include "daemon/core/request.h"

struct job;
struct session;
struct sessions;

struct job_ops {
    /* Reserves all that the job needs, and sets input.data. Asked again while it must wait. */
    enum verdict (*admit)(struct job *job, struct error *error);

    /* These two lead to job_end, at once or later. `abort` finds job->error set. A job whose stream
     * has a window is started again each time that the client has filled or taken that. */
    void (*start)(struct job *job);
    void (*abort)(struct job *job);

    void (*fini)(struct job *job); /* May be NULL. */
};

struct stream {
    char *data;
    uint64_t size_bytes, done_bytes;
    uint64_t first_bytes, window_bytes; /* The part that `data` has room for; all if both are 0. */
};

static inline uint64_t stream_window_end(const struct stream *stream)
{
    const uint64_t end = stream->first_bytes + stream->window_bytes;
    return stream->window_bytes && end < stream->size_bytes ? end : stream->size_bytes;
}

/* Where its next byte lies. */
static inline char *stream_cursor(const struct stream *stream)
{
    return stream->data + (stream->done_bytes - stream->first_bytes);
}

enum job_state {
    JOB_QUEUED,
    JOB_RECEIVING,
    JOB_STARTED,
    JOB_ENDED
};

struct job {
    const struct job_ops *ops; /* A job that ends as it arrives has none, or only `fini`. */
    struct session *session;
    size_t size_bytes; /* Of the block that it starts. */
    uint64_t id;
    enum job_state state;
    struct list in_session;
    struct list in_queue; /* Of admissions, then of replies. */
    struct list in_timed;
    uint64_t deadline_ns;
    uint32_t deadline_ms;
    uint32_t encoded_bytes, eager_bytes;
    uint64_t ration_bytes;

    /* For precedence.h: the last of the _BUSY verdicts that it had, and what sweeps have seen. */
    enum verdict obstacle;
    bool swept_waiting, swept_admitted;

    struct stream input, output;
    uint64_t credit_bytes; /* How much of the input the client may send. */
    void *early_input;     /* An eager input that came before there was room for it. */

    struct result result;
    struct error error; /* Last, so that its long message need not be cleared. */
};

/* A cleared block that starts with a job, or NULL. job_free is for one that never had job_init. */
void *job_allocate(struct sessions *all, size_t size_bytes);
void job_free(struct sessions *all, struct job *job);

/* `job` is from job_allocate, and job_destroy frees it. */
void job_init(struct job *job, struct session *session, const struct request *request,
              const struct job_ops *ops);

/* The same, in a new block of `size_bytes`. NULL, with `error` set, when there is no memory. */
void *job_create(struct session *session, const struct request *request, const struct job_ops *ops,
                 size_t size_bytes, struct error *error);

/* Also takes it out of its queue. */
void job_set_state(struct job *job, enum job_state state);

/* Does nothing to a job that has ended or failed already. */
void job_fail(struct job *job, const struct error *error);

/* Ends it with job->error, or with its result if that is STATUS_OK. */
void job_end(struct job *job);

/* Ends it with a new handle to the buffer, unless it has failed. */
void job_end_with_handle(struct job *job, struct buffer *buffer);

void job_destroy(struct job *job);

/* Fails what is past its deadline. */
void jobs_expire(struct sessions *all);

#endif
