/* The core: sessions, tensors, sets, quotas and the scheduler. It is handed time, requests and
 * workers, and does no I/O. One thread calls everything here. */
#ifndef DAEMON_CORE_CORE_H
#define DAEMON_CORE_CORE_H

#include "daemon/core/session/session.h"
#include "daemon/core/sets/keeper.h"
#include "daemon/core/sets/loader.h"

struct core_options {
    const struct settings *settings;
    struct device **devices; /* Of one model. They outlive the core. */
    size_t device_count;
    struct keeper keeper; /* Zeroed when sets last only as long as the process. */
    struct loader loader; /* Zeroed when no file may be loaded. */
};

struct core;

enum status core_create(const struct core_options *options, const struct host_hooks *hooks,
                        struct core **created, struct error *error);

/* Needs every session closed, and core_is_idle. */
void core_destroy(struct core *core);

/* Copies the settings. What is already held stays, even above a new quota. */
enum status core_configure(struct core *core, const struct settings *settings, struct error *error);

/* Adds a set before the first session, blocking, whatever the quotas, and without saving it. It
 * takes over `content`, placed and with its version, even when it fails. Sets of the tenant
 * `system` are read-only, and have the `path` that they were read from; any other has NULL. */
enum status core_load_set(struct core *core, const struct set_name *name, bool published,
                          const char *path, struct content *content, struct error *error);

/* Has a worker load a set of `system`, unless it already comes from `path`; or unloads it, for
 * NULL. The loader is told how it ends. */
void core_follow_path(struct core *core, const struct set_name *name, const char *path);

/* See session/session.h. The core chooses its device, unless the options name one. */
enum status core_open_session(struct core *core, const struct session_options *options,
                              struct session **opened, struct error *error);
void core_close_session(struct session *session);

/* The devices that a session is told of, by index from 0. NULL past the last. */
const struct device *core_device(const struct session *session, size_t index);

/* A bad request gets an error of its own. One that breaks the protocol's rules ends the session. */
void core_dispatch(struct session *session, const struct request *request);

/* Moves the sessions that have something to say to `turn`, for outbox_next. */
void core_begin_replies(struct core *core, struct list *turn);

/* When core_step next has something to do, if no request or finished work comes first. */
struct core_wait {
    bool poll;            /* At once: there is more to do, or short work in flight. */
    uint64_t deadline_ns; /* Otherwise; UINT64_MAX for never. */
};

/* Collects what has ended, and admits and launches what can run. */
struct core_wait core_step(struct core *core);

/* From now on, refuses new sessions and new work. */
void core_drain(struct core *core);

/* Whether no request is open and no worker or device is busy. */
bool core_is_idle(const struct core *core);

/* Whether all output sent over ZeroMQ has been acknowledged. A tcp connection that is closed sooner
 * is reset by the client's next message, and loses the rest. */
bool core_has_delivered(const struct core *core);

/* Why a device was lost, or NULL. All work has then failed, and the process should end. */
const struct error *core_failure(const struct core *core);

/* With a `viewer` that is no administrator, `tenants` has its own tenant only. False when there is
 * no memory. */
bool core_stats(const struct core *core, const struct identity *viewer, struct stats *stats);

/* The open sessions that `viewer` may see in the same way, oldest first. The caller frees them.
 * NULL when there is no memory. */
struct session_stats *core_list_sessions(const struct core *core, const struct identity *viewer,
                                         size_t *count);

#endif
