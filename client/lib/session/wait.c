#include "client/lib/session/wait.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>

#include "client/lib/memory/sizes.h"
#include "client/lib/session/alarm.h"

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

    struct list node; /* In the gate's waiters. */
    pthread_cond_t signal;

    atomic_bool woken; /* As the watcher. */
    bool asleep;
    int alarm;
};

void gate_init(struct gate *gate, struct courier *courier)
{
    *gate = (struct gate){.courier = courier};
    pthread_mutex_init(&gate->lock, NULL);
    list_init(&gate->waiters);
}

void gate_fini(struct gate *gate)
{
    pthread_mutex_destroy(&gate->lock);
}

void gate_forget_threads(struct gate *gate)
{
    gate->watcher = NULL;
    list_init(&gate->waiters);
}

static void wake_watcher(struct waiter *watcher)
{
    if (!atomic_exchange(&watcher->woken, true) && watcher->asleep)
        alarm_ring(watcher->alarm);
}

static void wake_satisfied(struct gate *gate)
{
    struct waiter *watcher = gate->watcher;
    if (watcher && watcher->holds(watcher->subject))
        wake_watcher(watcher);
    list_for_each(struct waiter, waiter, &gate->waiters, node)
        if (waiter->holds(waiter->subject))
            pthread_cond_signal(&waiter->signal);
}

void wait_hand_over(struct gate *gate)
{
    wake_satisfied(gate);
    struct waiter *next = list_first(&gate->waiters, struct waiter, node);
    if (next && !gate->watcher)
        pthread_cond_signal(&next->signal);
}

/* Sending changes what a sleeping watcher should wait for, and may eat the event that it awaits. */
static void send_past_watcher(struct gate *gate)
{
    struct pollfd unused[LINK_DESCRIPTORS];
    struct link *link = gate->courier->link;
    if (!courier_send(gate->courier) ||
        (link && gate->watcher->asleep &&
         (!link->methods->arm(link, unused) || courier_due_ns(gate->courier) == 0)))
        wake_watcher(gate->watcher);
}

void wait_advance(struct gate *gate)
{
    if (gate->watcher)
        send_past_watcher(gate);
    else
        courier_pump(gate->courier);
}

void wait_send(struct gate *gate)
{
    if (!gate->watcher)
        courier_send(gate->courier);
    if (gate->watcher || courier_has_unsent(gate->courier))
        wait_advance(gate);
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

static bool spin_on_link(struct gate *gate, const struct waiter *watcher, uint64_t deadline_ns)
{
    const struct link *link = gate->courier->link;
    const uint64_t start_ns = host_now_ns();
    if (!courier_is_connected(gate->courier) || !link_is_local(link) ||
        start_ns < gate->next_spin_ns)
        return false;
    pthread_mutex_unlock(&gate->lock);
    const bool ready = spin(link, watcher, start_ns, deadline_ns);
    const uint64_t spent_ns = host_now_ns() - start_ns;
    pthread_mutex_lock(&gate->lock);
    if (spent_ns > CROWDED_NS)
        gate->next_spin_ns = start_ns + least(REST_PER_LOSS * spent_ns, LONGEST_REST_NS);
    return ready;
}

static int milliseconds_until(uint64_t deadline_ns)
{
    const uint64_t now_ns = host_now_ns();
    if (deadline_ns <= now_ns)
        return 0;
    return (int)least((deadline_ns - now_ns - 1) / MILLISECOND_NS + 1, INT_MAX);
}

/* A signal only cuts one sleep short. Between sessions there is no link, and it sleeps all the
 * same. */
static void sleep_on_link(struct gate *gate, struct waiter *watcher, uint64_t deadline_ns)
{
    struct link *link = gate->courier->link;
    struct pollfd descriptors[LINK_DESCRIPTORS + 1] = {{.fd = -1}, {.fd = -1}};
    if (atomic_load(&watcher->woken) || (link && !link->methods->arm(link, descriptors)))
        return;
    watcher->asleep = true;
    watcher->alarm = alarm_borrow();
    descriptors[LINK_DESCRIPTORS] = (struct pollfd){.fd = watcher->alarm, .events = POLLIN};
    const int timeout_ms = watcher->alarm < 0 ? BLIND_SLEEP_MS : milliseconds_until(deadline_ns);

    pthread_mutex_unlock(&gate->lock);
    const int ready = poll(descriptors, LINK_DESCRIPTORS + 1, timeout_ms);
    pthread_mutex_lock(&gate->lock);

    alarm_return(watcher->alarm, atomic_load(&watcher->woken));
    if (link && ready > 0 && descriptors[0].revents)
        link->methods->check(link);
}

void wait_watch(struct gate *gate, wait_condition *holds, const void *subject, uint64_t deadline_ns)
{
    struct waiter watcher = {.holds = holds, .subject = subject};
    wake_satisfied(gate);
    gate->watcher = &watcher;
    deadline_ns = least(deadline_ns, courier_due_ns(gate->courier));
    if (!spin_on_link(gate, &watcher, deadline_ns))
        sleep_on_link(gate, &watcher, deadline_ns);
    gate->watcher = NULL;
}

static void wait_in_line(struct gate *gate, wait_condition *holds, const void *subject,
                         uint64_t deadline_ns)
{
    struct waiter waiter = {.holds = holds, .subject = subject};
    wake_satisfied(gate);
    clock_init_condition(&waiter.signal);
    list_append(&gate->waiters, &waiter.node);
    clock_wait(&waiter.signal, &gate->lock, deadline_ns);
    list_remove(&waiter.node);
    pthread_cond_destroy(&waiter.signal);
}

bool wait_until(struct gate *gate, wait_condition *holds, const void *subject, uint64_t deadline_ns)
{
    gate->visits++;
    while (!holds(subject)) {
        wait_advance(gate);
        if (holds(subject))
            break;
        if (deadline_ns != NEVER && host_now_ns() >= deadline_ns)
            return false;
        if (!gate->watcher)
            wait_watch(gate, holds, subject, deadline_ns);
        else
            wait_in_line(gate, holds, subject, deadline_ns);
    }
    return true;
}
