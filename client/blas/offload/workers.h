/* Threads that share the program's memory, but have a table of descriptors of their own and take
 * none of its signals. The threads that they start are the same. So the program cannot see, close
 * or reuse a descriptor of theirs, and they cannot touch one of the program's. */
#ifndef CLIENT_BLAS_OFFLOAD_WORKERS_H
#define CLIENT_BLAS_OFFLOAD_WORKERS_H

#include <semaphore.h>
#include <stdbool.h>

#include "proto/base/error.h"
#include "proto/base/list.h"

struct errand {
    void (*run)(struct errand *errand);
    struct list node;
    sem_t done;
};

/* Only one thread at a time may start or stop them. Stopping waits for every errand, and then a
 * worker calls `finish`. In the child of a fork they are stopped. */
enum status workers_start(void (*finish)(void), struct error *error);
void workers_stop(void);

/* Any thread, while they are started. Several errands run at once. The wait holds no lock, so a
 * signal handler may jump out of it. */
void workers_send(struct errand *errand);
void workers_wait(struct errand *errand);

/* In place of the wait, if no worker has started it; false if one has. */
bool workers_withdraw(struct errand *errand);

#endif
