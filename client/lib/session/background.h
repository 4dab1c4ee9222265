/* The thread that stands in when no caller is waiting: it keeps calls moving, reconnects for them,
 * renews the lease and gives back idle bounce regions. It starts when first needed, so small
 * blocking calls on rings never have one. */
#ifndef CLIENT_LIB_SESSION_BACKGROUND_H
#define CLIENT_LIB_SESSION_BACKGROUND_H

#include "client/lib/session/wait.h"

struct background {
    struct gate *gate;
    const struct calls *calls;
    pthread_t thread;
    pthread_cond_t signal;
    bool started, stopping;
    uint64_t wake_ns; /* When it will next look by itself; 0 while it is awake. */
};

void background_init(struct background *background, struct gate *gate, const struct calls *calls);

/* Without the gate's lock. */
void background_fini(struct background *background);

/* Does nothing if it has started. */
enum status background_start(struct background *background, struct error *error);

/* As a caller leaves: starts or wakes it, if it would otherwise look too late. */
void background_update(struct background *background);

#endif
