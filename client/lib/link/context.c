#include "client/lib/link/context.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>
#include <zmq.h>

#include "proto/base/limits.h"

enum {
    SOCKETS_PER_LINK = 3
};

static struct {
    pthread_mutex_t lock;
    void *context;
    size_t users;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

void *context_acquire(void)
{
    pthread_mutex_lock(&shared.lock);
    if (!shared.context && (shared.context = zmq_ctx_new()))
        zmq_ctx_set(shared.context, ZMQ_MAX_SOCKETS, 2 * SOCKETS_PER_LINK * LIMIT_SESSIONS);
    void *context = shared.context;
    shared.users += context != NULL;
    pthread_mutex_unlock(&shared.lock);
    return context;
}

void context_release(void *context)
{
    pthread_mutex_lock(&shared.lock);
    const bool last = --shared.users == 0;
    if (last)
        shared.context = NULL;
    pthread_mutex_unlock(&shared.lock);
    if (last)
        TEMP_FAILURE_RETRY(zmq_ctx_term(context));
}

void context_forget(void)
{
    shared.context = NULL;
    shared.users = 0;
}
