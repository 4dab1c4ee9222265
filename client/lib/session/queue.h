/* The requests that have not been sent, in the order in which they will be. It takes them with or
 * without a session, and never waits. */
#ifndef CLIENT_LIB_SESSION_QUEUE_H
#define CLIENT_LIB_SESSION_QUEUE_H

#include "client/lib/session/request.h"

struct queue {
    struct list requests;
    size_t count;
    uint64_t generation;  /* Of the session that it feeds, or will. Never 0. */
    struct error failure; /* Once set, the session must end: a request that it needs is missing. */
    struct spares spares;
};

enum queue_turn {
    QUEUE_LAST,
    QUEUE_FIRST
};

void queue_init(struct queue *queue);

/* Once it is empty. */
void queue_fini(struct queue *queue);

/* Fails every request, and begins the next generation. */
void queue_reset(struct queue *queue, const struct error *reason);

/* Takes over a request whose body is complete. */
void queue_add(struct queue *queue, struct request *request, enum queue_turn turn);

/* Takes one out: to be sent, or to end. `error` is NULL for success. */
void queue_remove(struct queue *queue, struct request *request);
void queue_end(struct queue *queue, struct request *request, const struct error *error);

/* Fails one while the session goes on. What it would have written then counts as failed. */
void queue_withdraw(struct queue *queue, struct request *request, const struct error *error);

/* For a write that the daemon will never see: makes it mark that part of the tensor as failed. */
void queue_fail_write(struct queue *queue, const struct binding *written);

/* Gives up one of the daemon's handles. Requests ahead of this one may still use it. */
void queue_close_handle(struct queue *queue, uint64_t handle, enum queue_turn turn);

/* NULL when it is empty. */
static inline struct request *queue_first(const struct queue *queue)
{
    return list_first(&queue->requests, struct request, node);
}

#endif
