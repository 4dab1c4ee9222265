/* The forking thread takes every connection's lock, so the child finds none half changed. The child
 * lets go of the sessions at once: a socket that it kept would hide the parent's death. */
#include "client/lib/fork.h"

#include "client/lib/alarm.h"
#include "client/lib/call.h"
#include "client/lib/session.h"

static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Taken before any connection's. */
static struct list connections = {&connections, &connections};

static void lock_all(void)
{
    pthread_mutex_lock(&lock);
    list_for_each(struct gemmd, connection, &connections, node)
        pthread_mutex_lock(&connection->lock);
}

static void unlock_all(void)
{
    list_for_each(struct gemmd, connection, &connections, node)
        pthread_mutex_unlock(&connection->lock);
    pthread_mutex_unlock(&lock);
}

static void disown(struct gemmd *connection)
{
    static const struct error reason = {STATUS_DISCONNECTED,
                                        "the call was made before a fork, and is the parent's"};
    /* The other threads did not come along. */
    connection->watcher = NULL;
    list_init(&connection->waiters);
    background_init(&connection->background);
    calls_disown(connection);
    if (connection->session)
        session_end(connection, LINK_ABANDON, &reason);
}

static void enter_child(void)
{
    list_for_each(struct gemmd, connection, &connections, node)
        disown(connection);
    link_forget_zmq();
    alarm_close_spares();
    unlock_all();
}

static void install_handlers(void)
{
    pthread_atfork(lock_all, unlock_all, enter_child);
}

void fork_register(struct gemmd *connection)
{
    pthread_once(&handlers_once, install_handlers);
    pthread_mutex_lock(&lock);
    list_append(&connections, &connection->node);
    pthread_mutex_unlock(&lock);
}

void fork_unregister(struct gemmd *connection)
{
    pthread_mutex_lock(&lock);
    list_remove(&connection->node);
    if (list_is_empty(&connections))
        alarm_close_spares();
    pthread_mutex_unlock(&lock);
}
