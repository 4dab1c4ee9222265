/* Waiting, which is also what moves a session along: there is no I/O thread to hand work to.
 *
 * The first thread to wait becomes the watcher: it lets go of the lock, spins or sleeps on the
 * link, and then pumps the session for everyone. Later ones sleep until what they wait for holds,
 * or until the link is theirs. While a watcher is out, others may send, but none receives or ends
 * the session.
 *
 * Everything here is called with the connection's lock.
 */
#ifndef CLIENT_LIB_WAIT_H
#define CLIENT_LIB_WAIT_H

#include <stdbool.h>
#include <stdint.h>

struct gemmd;

/* Any thread that holds the lock may evaluate it. */
typedef bool wait_condition(const void *subject);

/* False at the deadline. Even with one that has passed, it advances once. */
bool wait_until(struct gemmd *connection, wait_condition *holds, const void *subject,
                uint64_t deadline_ns);

/* Sends and receives what it can without waiting. The session may end. */
void wait_advance(struct gemmd *connection);

/* The same, but it only receives if that is what holds up the sending. */
void wait_send(struct gemmd *connection);

/* One turn as the watcher, of a session that has none. */
void wait_watch(struct gemmd *connection, wait_condition *holds, const void *subject,
                uint64_t deadline_ns);

/* Before letting go of the lock: wakes the threads that can go on, and one to watch the link. */
void wait_hand_over(struct gemmd *connection);

#endif
