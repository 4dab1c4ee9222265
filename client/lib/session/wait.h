/* Waiting, which is also what moves a session along: there is no I/O thread to hand work to.
 *
 * The first thread to wait becomes the watcher: it lets go of the lock, spins or sleeps on the
 * link, and then pumps the courier for everyone. Later ones sleep until what they wait for holds,
 * or until the link is theirs. While a watcher is out, others may send, but none receives, or opens
 * or ends a session.
 *
 * Everything here is called with the gate's lock.
 */
#ifndef CLIENT_LIB_SESSION_WAIT_H
#define CLIENT_LIB_SESSION_WAIT_H

#include "client/lib/session/clock.h"
#include "client/lib/session/courier.h"

/* A connection's lock, and the threads that have let go of it to wait. */
struct gate {
    pthread_mutex_t lock;
    struct courier *courier;
    struct waiter *watcher; /* The thread that waits on the link. */
    struct list waiters;    /* Those that leave the link to it. */
    uint64_t visits;        /* Counts callers' waits. */
    uint64_t next_spin_ns;  /* Until then, a watcher sleeps at once. */
};

/* Without the lock. */
void gate_init(struct gate *gate, struct courier *courier);
void gate_fini(struct gate *gate);

/* In a forked child, to which no other thread came along. */
void gate_forget_threads(struct gate *gate);

/* Any thread that holds the lock may evaluate it. */
typedef bool wait_condition(const void *subject);

/* False at the deadline. Even with one that has passed, it advances once. */
bool wait_until(struct gate *gate, wait_condition *holds, const void *subject,
                uint64_t deadline_ns);

/* Sends and receives what it can without waiting. The session may end. */
void wait_advance(struct gate *gate);

/* The same, but it only receives if that is what holds up the sending. */
void wait_send(struct gate *gate);

/* One turn as the watcher, when there is none. */
void wait_watch(struct gate *gate, wait_condition *holds, const void *subject,
                uint64_t deadline_ns);

/* Before letting go of the lock: wakes the threads that can go on, and one to watch the link. */
void wait_hand_over(struct gate *gate);

#endif
