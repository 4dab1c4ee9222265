/* A program that submits and waits in a tight loop must not pay for this thread. So while calls are
 * pending it only looks in once a tick, and takes the link when no caller has waited since. */
#include "client/lib/background.h"

#include <signal.h>
#include <string.h>

#include "client/lib/session.h"
#include "client/lib/wait.h"

#define TICK_NS (2 * MILLISECOND_NS)

static bool has_work(const struct gemmd *connection)
{
    return connection->awaited_requests > 0 || session_has_unsent(connection->session);
}

/* A thread in line is about to take the link, and calls background_update when it leaves. */
static bool is_link_free(const struct gemmd *connection)
{
    return connection->session && !connection->watcher && list_is_empty(&connection->waiters);
}

/* With gemmd_fd, the program waits somewhere else, and every tick would be latency. */
static uint64_t next_look_ns(const struct gemmd *connection)
{
    if (!is_link_free(connection))
        return NEVER;
    if (!has_work(connection))
        return session_idle_due_ns(connection->session);
    return connection->ended_fd >= 0 ? 0 : host_now_ns() + TICK_NS;
}

static bool is_stopping(const void *subject)
{
    return ((const struct gemmd *)subject)->background.stopping;
}

/* Until the work is done, or a caller comes to do it. */
static void stand_in(struct gemmd *connection)
{
    const uint64_t visits = connection->visits;
    while (is_link_free(connection)) {
        session_pump(connection);
        if (!is_link_free(connection) || !has_work(connection) || is_stopping(connection) ||
            (connection->visits != visits && connection->ended_fd < 0))
            return;
        wait_watch(connection, is_stopping, connection, NEVER);
    }
}

/* True when a caller came meanwhile. */
static bool rest(struct gemmd *connection, uint64_t until_ns)
{
    struct background *background = &connection->background;
    const uint64_t visits = connection->visits;
    if (until_ns <= host_now_ns())
        return false;
    background->wake_ns = until_ns;
    clock_wait(&background->signal, &connection->lock, until_ns);
    const bool signalled = background->wake_ns == 0;
    background->wake_ns = 0;
    return signalled || connection->visits != visits;
}

static void *run(void *argument)
{
    struct gemmd *connection = argument;
    pthread_mutex_lock(&connection->lock);
    for (bool attended = true; !is_stopping(connection);) {
        /* Ticking on while callers come and go spares each of them a wake-up call. */
        const uint64_t tick_ns = attended ? host_now_ns() + TICK_NS : NEVER;
        attended = rest(connection, least(next_look_ns(connection), tick_ns));
        if (!attended)
            stand_in(connection);
        wait_hand_over(connection);
    }
    pthread_mutex_unlock(&connection->lock);
    return NULL;
}

void background_init(struct background *background)
{
    *background = (struct background){.wake_ns = NEVER};
    clock_init_condition(&background->signal);
}

enum status background_start(struct gemmd *connection, struct error *error)
{
    struct background *background = &connection->background;
    if (background->started)
        return STATUS_OK;
    /* The program's signals are for its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int number = pthread_create(&background->thread, NULL, run, connection);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (number)
        return failure(error, STATUS_NO_MEMORY, "cannot start a thread: %s", strerror(number));
    pthread_setname_np(background->thread, "libgemmd");
    background->started = true;
    background->wake_ns = 0;
    return STATUS_OK;
}

void background_update(struct gemmd *connection)
{
    struct background *background = &connection->background;
    if (background->wake_ns == 0 || next_look_ns(connection) >= background->wake_ns)
        return;
    /* Without a thread, calls still advance whenever they are waited for. */
    struct error ignored;
    if (background_start(connection, &ignored))
        return;
    background->wake_ns = 0;
    pthread_cond_signal(&background->signal);
}

void background_fini(struct gemmd *connection)
{
    struct background *background = &connection->background;
    pthread_mutex_lock(&connection->lock);
    background->stopping = true;
    pthread_cond_signal(&background->signal);
    wait_hand_over(connection);
    pthread_mutex_unlock(&connection->lock);
    if (background->started)
        pthread_join(background->thread, NULL);
    pthread_cond_destroy(&background->signal);
}
