/* Pieces are claimed one at a time, so nobody waits for a thread that is slow to wake. One that
 * wakes too late finds nothing to claim, or a piece of the next copy. */
#include "client/lib/memory/crew.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "client/lib/memory/sizes.h"
#include "proto/base/host.h"

enum {
    BYTES_PER_THREAD = 256 << 10, /* Less is copied in the time that a thread takes to wake. */
    PIECES_PER_THREAD = 4,
    PIECE_UNIT_BYTES = 64 << 10,
    LARGEST_PIECE_BYTES = 4 << 20,
    SPIN_NS = 50000 /* The last pieces usually end sooner than a sleeper would wake. */
};

/* A claimed piece keeps the copy from ending, so only then may the copy be looked at. */
static void copy_pieces(struct crew *crew)
{
    for (uint64_t left = crew->unclaimed; left > 0;) {
        if (!atomic_compare_exchange_weak(&crew->unclaimed, &left, left - 1))
            continue;
        const struct chore *chore = crew->chore;
        const uint64_t offset_bytes = --left * crew->piece_bytes;
        chore->piece(chore, offset_bytes,
                     least(crew->piece_bytes, chore->size_bytes - offset_bytes));
        if (--crew->unfinished == 0)
            sem_post(&crew->finished);
    }
}

static void *help(void *argument)
{
    struct crew *crew = argument;
    while (TEMP_FAILURE_RETRY(sem_wait(&crew->called)) == 0 && !crew->stopping)
        copy_pieces(crew);
    return NULL;
}

/* As many as can be had. They inherit the caller's processors. */
static void hire(struct crew *crew, int count)
{
    if (crew->count == 0) {
        crew->process = getpid();
        crew->stopping = false;
        sem_init(&crew->called, 0, 0);
        sem_init(&crew->finished, 0, 0);
    }
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (crew->count < count && !pthread_create(&crew->threads[crew->count], NULL, help, crew))
        pthread_setname_np(crew->threads[crew->count++], "libgemmd_copy");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Calls that nobody has answered yet still count. */
static void call(struct crew *crew, int count)
{
    int called;
    sem_getvalue(&crew->called, &called);
    for (; called < count && called < crew->count; called++)
        sem_post(&crew->called);
}

static void await_pieces(struct crew *crew)
{
    for (const uint64_t end_ns = host_now_ns() + SPIN_NS;
         crew->unfinished > 0 && host_now_ns() < end_ns;)
        host_relax();
    TEMP_FAILURE_RETRY(sem_wait(&crew->finished));
}

void crew_copy(struct crew *crew, const struct chore *chore)
{
    const uint64_t wanted = least(chore->size_bytes / BYTES_PER_THREAD, CREW_MAX_THREADS + 1);
    const int helpers = wanted > 1 ? (int)least(wanted, host_processors()) - 1 : 0;
    if (helpers == 0) {
        chore->piece(chore, 0, chore->size_bytes);
        return;
    }
    if (crew->count < helpers)
        hire(crew, helpers);
    const uint64_t even_bytes = chore->size_bytes / (helpers + 1) / PIECES_PER_THREAD;
    crew->chore = chore;
    crew->piece_bytes = least(round_up(even_bytes, PIECE_UNIT_BYTES), LARGEST_PIECE_BYTES);
    const uint64_t pieces = round_up(chore->size_bytes, crew->piece_bytes) / crew->piece_bytes;
    crew->unfinished = pieces;
    crew->unclaimed = pieces;
    call(crew, helpers);
    copy_pieces(crew);
    await_pieces(crew);
}

void crew_dismiss(struct crew *crew)
{
    if (crew->count > 0 && crew->process == getpid()) {
        crew->stopping = true;
        for (int i = 0; i < crew->count; i++)
            sem_post(&crew->called);
        for (int i = 0; i < crew->count; i++)
            pthread_join(crew->threads[i], NULL);
    }
    crew->count = 0;
}
