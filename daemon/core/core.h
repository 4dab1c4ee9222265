/* The core: sessions, tensors, sets, quotas and the scheduler. It is handed time, requests and
 * workers, and does no I/O. One thread calls everything here. */
#ifndef DAEMON_CORE_CORE_H
#define DAEMON_CORE_CORE_H

#include "daemon/core/stats.h"
#include "proto/checkpoint.h"
#include "proto/name.h"

/* Something slow: `run` on any other thread, and then `finish` on the core's. */
struct work {
    void (*run)(struct work *work);
    void (*finish)(struct work *work);
    void *host_data[24]; /* Room for the host, so that deferring cannot fail. */
};

struct core_host {
    void *context;
    uint64_t (*now_ns)(void *context);
    void (*defer)(void *context, struct work *work);
};

/* Where sets are kept. Workers call it, one at a time. A failure leaves the old value. */
struct keeper {
    void *context;
    enum status (*save)(void *context, const struct set_name *name, bool published,
                        const struct checkpoint *content, struct error *error);
    enum status (*remove)(void *context, const struct set_name *name, struct error *error);
};

struct core_options {
    const struct settings *settings;
    struct device **devices; /* Of one model. They outlive the core. */
    size_t device_count;
    struct keeper keeper; /* Zeroed when sets last only as long as the process. */
};

struct core;

enum status core_create(const struct core_options *options, const struct core_host *host,
                        struct core **created, struct error *error);

/* Needs every session closed, and core_is_idle. */
void core_destroy(struct core *core);

/* Copies the settings. What is already held stays, even above a new quota. */
enum status core_configure(struct core *core, const struct settings *settings, struct error *error);

/* Adds a set before the first session, blocking, whatever the quotas, and without saving it. It
 * takes over `content`, finished and filled, even when it fails. Sets of the tenant `system` are
 * read-only. */
enum status core_load_set(struct core *core, const struct set_name *name, bool published,
                          struct checkpoint *content, struct error *error);

/* When core_step next has something to do, if no request or finished work comes first. */
struct core_wait {
    bool poll;            /* At once: a device has short work in flight. */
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

#endif
