/* A job is a request that has not been answered yet.
 *
 *   queued ──admit──▶ receiving ──input is whole──▶ started ──▶ ended ──replies collected──▶ freed
 *
 * A session's jobs are admitted in the order sent. A job may be failed in any state before it has
 * ended, but ends only when no worker or device is using its memory.
 */
#ifndef DAEMON_CORE_JOB_H
#define DAEMON_CORE_JOB_H

#include "daemon/core/request.h"
#include "daemon/core/tenant.h"

struct job;
struct object;
struct session;

struct job_ops {
    /* Reserves all that the job needs, and sets input.data. Asked again while it must wait. */
    enum verdict (*admit)(struct job *job, struct error *error);

    /* These two lead to job_end, at once or later. `abort` finds job->error set. */
    void (*start)(struct job *job);
    void (*abort)(struct job *job);

    void (*fini)(struct job *job);
};

struct stream {
    char *data;
    uint64_t size_bytes, done_bytes;
};

struct job {
    const struct job_ops *ops; /* NULL for a job that ends as it arrives. */
    struct session *session;
    uint64_t id;
    enum {
        JOB_QUEUED,
        JOB_RECEIVING,
        JOB_STARTED,
        JOB_ENDED
    } state;
    struct list in_session;
    struct list in_queue; /* Of admissions, then of replies. */
    struct list in_timed;
    uint64_t deadline_ns;
    uint32_t deadline_ms;
    uint32_t encoded_bytes, eager_bytes;

    /* For precedence.h: the last of the _BUSY verdicts that it had, and what sweeps have seen. */
    enum verdict obstacle;
    bool swept_waiting, swept_admitted;

    struct stream input, output;
    uint64_t credit_bytes; /* How much of the input the client may send. */
    void *early_input;     /* An eager input that came before there was room for it. */

    struct result result;
    struct error error;
};

/* A zeroed struct of `size_bytes` that starts with a job. When there is no memory, NULL, and the
 * session has ended. */
void *job_create(struct session *session, const struct request *request, const struct job_ops *ops,
                 size_t size_bytes);

/* Queues the job for admission. */
void job_submit(struct job *job, const struct request *request);

/* Takes the next bytes of the input. False when they were not credited. */
bool job_receive(struct job *job, const void *data, uint64_t size_bytes);

/* Does nothing to a job that has ended or failed already. */
void job_fail(struct job *job, const struct error *error);

/* Ends it with job->error, or with its result if that is STATUS_OK. */
void job_end(struct job *job);

/* Ends it with a new handle to the object, unless it has failed. */
void job_end_with_handle(struct job *job, struct object *object);

/* Answers a request that needs no job of its own kind. */
void job_refuse(struct session *session, const struct request *request, const struct error *error);

void job_destroy(struct job *job);

/* Admits what now has room; and fails what is past its deadline. */
void jobs_admit(struct core *core);
void jobs_expire(struct core *core);

#endif
