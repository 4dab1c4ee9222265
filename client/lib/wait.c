#include "client/lib/wait.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>

#include "client/lib/alarm.h"
#include "client/lib/session.h"

/* A small product takes tens of microseconds, and a sleep and its wake-up cost as much again. The
 * spin gives way to any other thread that wants the CPU. */
#define SPIN_NS (500 * MICROSECOND_NS)

/* A spin that lasts this long gave its CPU to a thread that kept it. Sleepers get theirs back
 * sooner, so there is then no spinning for a while, in proportion to the time lost. */
#define CROWDED_NS (4 * SPIN_NS)
#define LONGEST_REST_NS SECOND_NS

enum {
    REST_PER_LOSS = 20,
    LOOKS_PER_CLOCK = 16,
    BLIND_SLEEP_MS = 1 /* Without an alarm, nobody can wake the watcher. */
};

struct waiter {
    wait_condition *holds;
    const void *subject;

    struct list node; /* In the connection's waiters. */
    pthread_cond_t signal;

    atomic_bool woken; /* As the watcher. */
    bool asleep;
    int alarm;
};

static void wake_watcher(struct waiter *watcher)
{
    if (!atomic_exchange(&watcher->woken, true) && watcher->asleep)
        alarm_ring(watcher->alarm);
}

static void wake_satisfied(struct gemmd *connection)
{
    struct waiter *watcher = connection->watcher;
    if (watcher && watcher->holds(watcher->subject))
        wake_watcher(watcher);
    list_for_each(struct waiter, waiter, &connection->waiters, node)
        if (waiter->holds(waiter->subject))
            pthread_cond_signal(&waiter->signal);
}

void wait_hand_over(struct gemmd *connection)
{
    wake_satisfied(connection);
    struct waiter *next = list_first(&connection->waiters, struct waiter, node);
    if (next && connection->session && !connection->watcher)
        pthread_cond_signal(&next->signal);
}

/* Sending changes what a sleeping watcher should wait for, and may eat the event that it awaits. */
static void send_past_watcher(struct gemmd *connection)
{
    struct session *session = connection->session;
    struct pollfd unused[LINK_DESCRIPTORS];
    session_send(session, host_now_ns());
    if (session_failure(session) ||
        (connection->watcher->asleep && !session->link->methods->arm(session->link, unused)))
        wake_watcher(connection->watcher);
}

void wait_advance(struct gemmd *connection)
{
    if (connection->watcher)
        send_past_watcher(connection);
    else if (connection->session)
        session_pump(connection);
}

void wait_send(struct gemmd *connection)
{
    if (!connection->session)
        return;
    if (!connection->watcher)
        session_send(connection->session, host_now_ns());
    if (connection->watcher || session_has_unsent(connection->session))
        wait_advance(connection);
}

/* Without the lock. False when nothing came. */
static bool spin(const struct link *link, const struct waiter *watcher, uint64_t start_ns,
                 uint64_t deadline_ns)
{
    const uint64_t end_ns = least(start_ns + SPIN_NS, deadline_ns);
    for (uint64_t now_ns = start_ns; now_ns < end_ns; now_ns = host_now_ns()) {
        for (int look = 0; look < LOOKS_PER_CLOCK; look++) {
            if (link->methods->is_ready(link) || atomic_load(&watcher->woken))
                return true;
            host_relax();
        }
        sched_yield();
    }
    return false;
}

static bool spin_on_link(struct gemmd *connection, const struct waiter *watcher,
                         uint64_t deadline_ns)
{
    struct session *session = connection->session;
    const struct link *link = session->link;
    const uint64_t start_ns = host_now_ns();
    if (!session->welcomed || !link_is_local(link) || start_ns < session->next_spin_ns)
        return false;
    pthread_mutex_unlock(&connection->lock);
    const bool ready = spin(link, watcher, start_ns, deadline_ns);
    const uint64_t spent_ns = host_now_ns() - start_ns;
    pthread_mutex_lock(&connection->lock);
    if (spent_ns > CROWDED_NS)
        session->next_spin_ns = start_ns + least(REST_PER_LOSS * spent_ns, LONGEST_REST_NS);
    return ready;
}

static int milliseconds_until(uint64_t deadline_ns)
{
    const uint64_t now_ns = host_now_ns();
    if (deadline_ns <= now_ns)
        return 0;
    return (int)least((deadline_ns - now_ns - 1) / MILLISECOND_NS + 1, INT_MAX);
}

static void sleep_on_link(struct gemmd *connection, struct waiter *watcher, uint64_t deadline_ns)
{
    struct link *link = connection->session->link;
    struct pollfd descriptors[LINK_DESCRIPTORS + 1];
    if (atomic_load(&watcher->woken) || !link->methods->arm(link, descriptors))
        return;
    watcher->asleep = true;
    watcher->alarm = alarm_borrow();
    descriptors[LINK_DESCRIPTORS] = (struct pollfd){.fd = watcher->alarm, .events = POLLIN};
    const int timeout_ms = watcher->alarm < 0 ? BLIND_SLEEP_MS : milliseconds_until(deadline_ns);

    pthread_mutex_unlock(&connection->lock);
    const int ready = poll(descriptors, LINK_DESCRIPTORS + 1, timeout_ms);
    pthread_mutex_lock(&connection->lock);

    alarm_return(watcher->alarm, atomic_load(&watcher->woken));
    if (ready > 0 && descriptors[0].revents)
        link->methods->check(link);
}

void wait_watch(struct gemmd *connection, wait_condition *holds, const void *subject,
                uint64_t deadline_ns)
{
    struct waiter watcher = {.holds = holds, .subject = subject};
    wake_satisfied(connection);
    connection->watcher = &watcher;
    deadline_ns = least(deadline_ns, session_due_ns(connection->session));
    if (!spin_on_link(connection, &watcher, deadline_ns))
        sleep_on_link(connection, &watcher, deadline_ns);
    connection->watcher = NULL;
}

static void wait_in_line(struct gemmd *connection, wait_condition *holds, const void *subject,
                         uint64_t deadline_ns)
{
    struct waiter waiter = {.holds = holds, .subject = subject};
    wake_satisfied(connection);
    clock_init_condition(&waiter.signal);
    list_append(&connection->waiters, &waiter.node);
    clock_wait(&waiter.signal, &connection->lock, deadline_ns);
    list_remove(&waiter.node);
    pthread_cond_destroy(&waiter.signal);
}

bool wait_until(struct gemmd *connection, wait_condition *holds, const void *subject,
                uint64_t deadline_ns)
{
    connection->visits++;
    while (!holds(subject)) {
        wait_advance(connection);
        if (holds(subject))
            break;
        if (deadline_ns != NEVER && host_now_ns() >= deadline_ns)
            return false;
        if (connection->session && !connection->watcher)
            wait_watch(connection, holds, subject, deadline_ns);
        else
            wait_in_line(connection, holds, subject, deadline_ns);
    }
    return true;
}
