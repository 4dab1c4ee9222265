/* What the daemon holds for this client: an anonymous tensor, or one version of a set.
 *
 * A set of an earlier session is opened again when a request that uses it comes first in the queue.
 * So making that request never waits, and the order of requests is kept.
 */
#ifndef CLIENT_LIB_SESSION_RESIDENT_H
#define CLIENT_LIB_SESSION_RESIDENT_H

#include "client/include/gemmd.h"
#include "client/lib/session/queue.h"
#include "proto/problem/checkpoint.h"

struct resident {
    struct queue *queue;
    size_t references;
    uint64_t handle;     /* The daemon's... */
    uint64_t generation; /* ...in the session of this generation. */
    bool is_set, reopening;
    gemmd_set_info info; /* Of a set. */

    /* Of a set: the names and shapes that the daemon last gave. That is all of a small one's. */
    struct checkpoint page;
    size_t first_member;
};

/* With one reference, for the daemon's `handle` in the present session. Without memory, it closes
 * that and gives NULL. */
struct resident *resident_create(struct queue *queue, uint64_t handle);

/* The last reference closes the daemon's handle. */
void resident_drop(struct resident *resident);

static inline bool resident_is_current(const struct resident *resident)
{
    return resident->generation == resident->queue->generation;
}

/* Fails as stale for an anonymous tensor of an earlier session. */
enum status resident_check(const struct resident *resident, struct error *error);

/* Gives a binding a place in one that has passed. It may take the request's `on_end`. */
void resident_place(struct resident *resident, uint32_t member, uint64_t offset_bytes,
                    enum access access, struct request *request, struct binding *binding);

/* For the request that is next to be sent. False while it waits for a set to be opened. */
bool residents_prepare(struct queue *queue, struct request *request);

#endif
