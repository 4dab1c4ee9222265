/* One connected client, and all that it holds.
 *
 * The transport opens a session, feeds it requests, takes replies from its outbox, and closes it.
 * The core never closes one: it ends it, which is a last reply. After closing, a session lives on
 * unseen until the device has let go of its jobs.
 */
#ifndef DAEMON_CORE_SESSION_SESSION_H
#define DAEMON_CORE_SESSION_SESSION_H

#include "daemon/core/memory/vault.h"
#include "daemon/core/session/handles.h"
#include "daemon/core/session/outbox.h"
#include "daemon/core/session/spares.h"

/* All sessions. */
struct sessions {
    struct host *host;
    struct list open;
    size_t count;
    uint64_t last_number;
    struct list closed;    /* Those that wait for their last jobs. */
    struct list replying;  /* Those with something to say. */
    struct list admitting; /* Those with a job that waits for admission. */
    struct job *favoured;  /* The waiting job that others let go first, or NULL. */
    struct list timed;     /* Jobs with a deadline. */
    uint64_t deadline_ns;  /* No later than the first of those, with pauses counted. */

    uint64_t handle_serial;
    uint64_t handle_count, job_count, request_bytes; /* See ration.h. */
    uint64_t kept_bytes;
    struct spares spares;
};

struct session {
    struct sessions *all;
    struct host *host;
    struct tenant *tenant;
    struct identity identity;
    uint64_t number;     /* In this run of the daemon. */
    const char *origin;  /* The transport's, while the session is open: a process or an address. */
    struct vault *vault; /* Of its device. */
    void *link;          /* The transport's. */
    bool local;          /* It may have regions, and needs no lease. */
    bool takes_pages;    /* Its client asks for a set's tensors as it needs them. */
    struct list in_all, in_replying, in_admitting;

    struct handles handles;
    struct list jobs, admissions;
    struct outbox outbox;

    uint64_t last_id;
    size_t job_count, receiving_count, worker_count;
    uint64_t encoded_bytes, eager_bytes; /* Of its jobs, against the protocol's limits. */
    uint64_t request_bytes;              /* See ration.h. */
    uint64_t heard_ns, probed_ns, progress_ns;

    bool closed;
    struct error ending;
};

struct session_options {
    struct identity identity;
    bool local, takes_pages;
    bool names_device;
    uint32_t device;
    void *link;
    const char *origin;
};

void sessions_init(struct sessions *all, struct host *host);

void session_init(struct session *session, struct sessions *all, struct tenant *tenant,
                  struct vault *vault, const struct session_options *options);
void session_close(struct session *session);

/* Frees a closed session's ended jobs. True after the last, when the caller frees the session. */
bool session_reap(struct session *session);

/* For each envelope, before its requests: renews the lease and takes the acknowledgement. */
void session_hear(struct session *session, uint64_t received_bytes);

/* A message is part of the way across a slow link, so the client is neither silent nor stalled. */
void session_hear_traffic(struct session *session);

/* Sends the client a Probe. */
void session_probe(struct session *session);

/* Frees the jobs whose last replies outbox_collect gave, and restarts those whose windows it gave.
 */
void session_release_replies(struct session *session);

/* Fails all its jobs, and makes this its last reply. Only the first reason counts. */
void session_end(struct session *session, enum status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Ends the open session of that number, if `session` is an administrator's. */
enum status session_end_other(const struct session *session, uint64_t number, struct error *error);

/* For a job that needs a worker, from its admission until it is destroyed. A session has few, so
 * that it can neither fill the workers' queue nor leave many memfds open. False when it must wait.
 */
bool session_take_worker(struct session *session);
void session_return_worker(struct session *session);

/* Ends it if its lease has run out or it has stalled. True while either could happen. */
bool session_sweep(struct session *session);

static inline bool session_awaits_client(const struct session *session)
{
    return session->receiving_count || !list_is_empty(&session->outbox.outputs);
}

#endif
