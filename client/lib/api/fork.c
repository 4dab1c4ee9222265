/* The forking thread takes every connection's lock, so the child finds none half changed. The child
 * lets go of the sessions at once: a socket that it kept would hide the parent's death. */
#include "client/lib/api/fork.h"

#include "client/lib/link/context.h"
#include "client/lib/session/alarm.h"

static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Taken before any connection's. */
static struct list guards = {&guards, &guards};

static void lock_all(void)
{
    pthread_mutex_lock(&lock);
    list_for_each(struct fork_guard, guard, &guards, node) {
        pthread_mutex_lock(guard->lock);
        guard->prepare(guard);
    }
}

static void unlock_all(void)
{
    list_for_each(struct fork_guard, guard, &guards, node)
        pthread_mutex_unlock(guard->lock);
    pthread_mutex_unlock(&lock);
}

static void resume_parent(void)
{
    list_for_each(struct fork_guard, guard, &guards, node)
        guard->resume(guard);
    unlock_all();
}

static void enter_child(void)
{
    list_for_each(struct fork_guard, guard, &guards, node)
        guard->disown(guard);
    context_forget();
    alarm_close_spares();
    unlock_all();
}

static void install_handlers(void)
{
    pthread_atfork(lock_all, resume_parent, enter_child);
}

void fork_register(struct fork_guard *guard)
{
    pthread_once(&handlers_once, install_handlers);
    pthread_mutex_lock(&lock);
    list_append(&guards, &guard->node);
    pthread_mutex_unlock(&lock);
}

void fork_unregister(struct fork_guard *guard)
{
    pthread_mutex_lock(&lock);
    list_remove(&guard->node);
    if (list_is_empty(&guards))
        alarm_close_spares();
    pthread_mutex_unlock(&lock);
}
