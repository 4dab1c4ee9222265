/* Monotonic time, in nanoseconds. */
#ifndef CLIENT_LIB_SESSION_CLOCK_H
#define CLIENT_LIB_SESSION_CLOCK_H

#include <pthread.h>

#include "proto/base/host.h"

#define NEVER UINT64_MAX
#define MICROSECOND_NS UINT64_C(1000)
#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

/* A condition variable on host_now_ns's clock, and a wait on it. `deadline_ns` may be NEVER. */
void clock_init_condition(pthread_cond_t *condition);
void clock_wait(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);

#endif
