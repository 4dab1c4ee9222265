/* A program that submits and waits in a tight loop must not pay for this thread. So while calls are
 * pending it only looks in once a tick, and takes the link when no caller has waited since. */
#include "client/lib/session/background.h"

#include <signal.h>
#include <string.h>

#include "client/lib/memory/sizes.h"

#define TICK_NS (2 * MILLISECOND_NS)

static bool has_work(const struct background *background)
{
    return background->calls->request_count > 0 || courier_has_unsent(background->gate->courier);
}

/* A thread in line is about to take the link, and calls background_update when it leaves. */
static bool is_link_free(const struct background *background)
{
    return !background->gate->watcher && list_is_empty(&background->gate->waiters);
}

/* With gemmd_fd, the program waits somewhere else, and every tick would be latency. */
static uint64_t next_look_ns(const struct background *background)
{
    if (!is_link_free(background))
        return NEVER;
    if (!has_work(background))
        return courier_idle_due_ns(background->gate->courier);
    return background->calls->ended_fd >= 0 ? 0 : host_now_ns() + TICK_NS;
}

static bool is_stopping(const void *subject)
{
    return ((const struct background *)subject)->stopping;
}

/* Until the work is done, or a caller comes to do it. */
static void stand_in(struct background *background)
{
    const uint64_t visits = background->gate->visits;
    while (is_link_free(background)) {
        courier_pump(background->gate->courier);
        if (!is_link_free(background) || !has_work(background) || is_stopping(background) ||
            (background->gate->visits != visits && background->calls->ended_fd < 0))
            return;
        wait_watch(background->gate, is_stopping, background, NEVER);
    }
}

/* True when a caller came meanwhile. */
static bool rest(struct background *background, uint64_t until_ns)
{
    const uint64_t visits = background->gate->visits;
    if (until_ns <= host_now_ns())
        return false;
    background->wake_ns = until_ns;
    clock_wait(&background->signal, &background->gate->lock, until_ns);
    const bool signalled = background->wake_ns == 0;
    background->wake_ns = 0;
    return signalled || background->gate->visits != visits;
}

static void *run(void *argument)
{
    struct background *background = argument;
    pthread_mutex_lock(&background->gate->lock);
    for (bool attended = true; !is_stopping(background);) {
        /* Ticking on while callers come and go spares each of them a wake-up call. */
        const uint64_t tick_ns = attended ? host_now_ns() + TICK_NS : NEVER;
        attended = rest(background, least(next_look_ns(background), tick_ns));
        if (!attended)
            stand_in(background);
        wait_hand_over(background->gate);
    }
    pthread_mutex_unlock(&background->gate->lock);
    return NULL;
}

void background_init(struct background *background, struct gate *gate, const struct calls *calls)
{
    *background = (struct background){.gate = gate, .calls = calls, .wake_ns = NEVER};
    clock_init_condition(&background->signal);
}

enum status background_start(struct background *background, struct error *error)
{
    if (background->started)
        return STATUS_OK;
    /* The program's signals are for its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int number = pthread_create(&background->thread, NULL, run, background);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (number)
        return failure(error, STATUS_NO_MEMORY, "cannot start a thread: %s", strerror(number));
    pthread_setname_np(background->thread, "libgemmd");
    background->started = true;
    background->wake_ns = 0;
    return STATUS_OK;
}

void background_update(struct background *background)
{
    if (background->wake_ns == 0 || next_look_ns(background) >= background->wake_ns)
        return;
    /* Without a thread, calls still advance whenever they are waited for. */
    struct error ignored;
    if (background_start(background, &ignored))
        return;
    background->wake_ns = 0;
    pthread_cond_signal(&background->signal);
}

void background_fini(struct background *background)
{
    pthread_mutex_lock(&background->gate->lock);
    background->stopping = true;
    pthread_cond_signal(&background->signal);
    wait_hand_over(background->gate);
    pthread_mutex_unlock(&background->gate->lock);
    if (background->started)
        pthread_join(background->thread, NULL);
    pthread_cond_destroy(&background->signal);
}
