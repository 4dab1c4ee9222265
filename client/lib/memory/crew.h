/* Threads that help with a long copy, since one processor moves a fraction of what memory can.
 * They start when first needed, take no signals, and sleep between copies. One thread at a time
 * may call these, and it does not fork meanwhile. */
#ifndef CLIENT_LIB_MEMORY_CREW_H
#define CLIENT_LIB_MEMORY_CREW_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    CREW_MAX_THREADS = 7
};

/* A copy. Its pieces are made in any order, and several at once. */
struct chore {
    void (*piece)(const struct chore *chore, uint64_t offset_bytes, uint64_t size_bytes);
    uint64_t size_bytes;
};

/* Start it zeroed. */
struct crew {
    pthread_t threads[CREW_MAX_THREADS];
    int count;
    pid_t process; /* Whose threads they are. */
    sem_t called, finished;
    atomic_bool stopping;

    const struct chore *chore;
    uint64_t piece_bytes;
    _Atomic uint64_t unclaimed, unfinished; /* Pieces. */
};

/* Returns when all of it has been copied. The caller takes part, and needs no help to finish. */
void crew_copy(struct crew *crew, const struct chore *chore);

/* Ends the threads, or in the child of a fork, forgets them. The crew may be used again. */
void crew_dismiss(struct crew *crew);

#endif
