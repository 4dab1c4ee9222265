/* A connection: what outlasts each of its sessions.
 *
 * One lock guards a connection and all that it owns, and nothing blocks on the daemon while holding
 * it. A public function is connection_enter or connection_lock, the work, and connection_leave.
 * Whatever waits (wait.h) lets go of the lock, so the session may be another, or none, afterwards.
 */
#ifndef CLIENT_LIB_CONNECTION_H
#define CLIENT_LIB_CONNECTION_H

#include "client/lib/api.h"
#include "client/lib/background.h"
#include "client/lib/handle.h"
#include "client/lib/memory.h"
#include "client/lib/options.h"
#include "proto/list.h"

struct gemmd {
    struct list node; /* In the process's. */
    struct options options;
    pthread_mutex_t lock;

    struct session *session; /* NULL between sessions. */
    uint64_t generation;     /* Changes whenever a session ends. Never 0. */
    struct error loss;       /* Why the last one did. */
    bool was_connected, was_local;

    struct waiter *watcher; /* The thread that waits on the link, outside the lock. */
    struct list waiters;    /* Those that leave the link to it. */
    uint64_t visits;        /* Counts callers' waits. */
    struct background background;

    struct list calls, ended_calls;
    size_t awaited_requests; /* Those of its calls. */
    int ended_fd;            /* -1 until gemmd_fd. */

    struct list spare_requests;
    size_t spare_count;
    struct handles handles;
    struct blocks blocks;
};

void connection_lock(struct gemmd *connection);
void connection_unlock(struct gemmd *connection);

/* Locks, even when it fails, and sees that there is a session. */
enum status connection_enter(struct gemmd *connection, struct error *error);

/* Unlocks, and reports. */
gemmd_status connection_leave(struct gemmd *connection, enum status status,
                              const struct error *error);

/* After a wait: fails, with the reason, unless the session of `generation` is still there. */
enum status connection_check(const struct gemmd *connection, uint64_t generation,
                             struct error *error);

#endif
