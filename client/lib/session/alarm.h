/* Descriptors that wake a thread from poll. A sleeper borrows one, so a process needs as many as it
 * has sleeping threads, not one for each connection. Borrow and return under a connection's lock.
 */
#ifndef CLIENT_LIB_SESSION_ALARM_H
#define CLIENT_LIB_SESSION_ALARM_H

#include <stdbool.h>

/* -1 when the process is out of descriptors, which the others then ignore. */
int alarm_borrow(void);
void alarm_ring(int alarm);
void alarm_return(int alarm, bool rung);

void alarm_close_spares(void);

#endif
