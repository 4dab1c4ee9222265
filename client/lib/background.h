/* The thread that stands in when no caller is waiting: it keeps calls moving, renews the lease and
 * gives back idle staging. It starts when first needed, so blocking calls on rings never have one.
 */
#ifndef CLIENT_LIB_BACKGROUND_H
#define CLIENT_LIB_BACKGROUND_H

#include <stdbool.h>

#include "client/lib/clock.h"
#include "proto/error.h"

struct gemmd;

struct background {
    pthread_t thread;
    pthread_cond_t signal;
    bool started, stopping;
    uint64_t wake_ns; /* When it will next look by itself; 0 while it is awake. */
};

void background_init(struct background *background);

/* Without the connection's lock. */
void background_fini(struct gemmd *connection);

/* Does nothing if it has started. */
enum status background_start(struct gemmd *connection, struct error *error);

/* As a caller leaves: starts or wakes it, if it would otherwise look too late. */
void background_update(struct gemmd *connection);

#endif
