/* One connected client, and all that it holds.
 *
 * The transport opens a session, feeds it requests, takes replies from its outbox, and closes it.
 * The core never closes one: it ends it, which is a last reply. After closing, a session lives on
 * unseen until the device has let go of its jobs.
 */
#ifndef DAEMON_CORE_SESSION_H
#define DAEMON_CORE_SESSION_H

#include "daemon/core/handle.h"
#include "daemon/core/outbox.h"

/* A session's place in its tenant's queue for one lane, and its tasks with a step ready there. */
struct session_lane {
    struct fair_node node;
    struct list ready[PRIORITY_COUNT];
};

struct session {
    struct core *core;
    struct tenant *tenant;
    struct identity identity;
    struct unit *unit;
    void *link; /* The transport's. */
    bool local; /* It may have regions, and needs no lease. */
    struct list in_core, in_replying, in_admitting;

    struct handles handles;
    struct list jobs, admissions;
    struct outbox outbox;
    struct session_lane lanes[LANE_COUNT];

    uint64_t last_id;
    size_t job_count, receiving_count, worker_count;
    uint64_t encoded_bytes, eager_bytes; /* Of its jobs, against the protocol's limits. */
    uint64_t passing_bytes;              /* Streams and scratch of its admitted jobs. */
    uint64_t heard_ns, probed_ns, progress_ns;

    bool closed;
    struct error ending;
};

struct session_options {
    struct identity identity;
    bool local;
    bool names_device;
    uint32_t device;
    void *link;
};

enum status session_open(struct core *core, const struct session_options *options,
                         struct session **opened, struct error *error);
void session_close(struct session *session);

/* For each envelope, before its requests: renews the lease and takes the acknowledgement. */
void session_hear(struct session *session, uint64_t received_bytes);

/* Sends the client a Probe. */
void session_probe(struct session *session);

/* Fails all its jobs, and makes this its last reply. Only the first reason counts. */
void session_end(struct session *session, enum status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Call it before the session starts to wait for its client, with an upload or an output. */
void session_expect_progress(struct session *session);

/* For a job that needs a worker, from its admission until it is destroyed. A session has few, so
 * that it can neither fill the workers' queue nor leave many memfds open. False when it must wait.
 */
bool session_take_worker(struct session *session);
void session_return_worker(struct session *session);

/* Ends it if its lease has run out or it has stalled. True while either could happen. */
bool session_sweep(struct session *session);

/* Frees a closed session's ended jobs, and the session with the last. */
void session_reap(struct session *session);

#endif
