/* Keeps every connection of the process whole across a fork. */
#ifndef CLIENT_LIB_API_FORK_H
#define CLIENT_LIB_API_FORK_H

#include <pthread.h>

#include "proto/base/list.h"

struct fork_guard {
    struct list node;
    pthread_mutex_t *lock; /* Held across a fork. */
    /* While it is: before the fork, and then in the parent or in the child. */
    void (*prepare)(struct fork_guard *guard);
    void (*resume)(struct fork_guard *guard);
    void (*disown)(struct fork_guard *guard);
};

/* Call these without that lock. */
void fork_register(struct fork_guard *guard);
void fork_unregister(struct fork_guard *guard);

#endif
