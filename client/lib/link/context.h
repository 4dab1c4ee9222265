/* One ZeroMQ context, and so one I/O thread, for all the links of a process. Call these under a
 * connection's lock, so that none is under way at a fork. */
#ifndef CLIENT_LIB_LINK_CONTEXT_H
#define CLIENT_LIB_LINK_CONTEXT_H

/* NULL, with errno, on failure. */
void *context_acquire(void);
void context_release(void *context);

/* In a forked child, after abandoning every link: lets go of the parent's. */
void context_forget(void);

#endif
