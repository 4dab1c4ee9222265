/* Keeps every connection of the process whole across a fork. Call these without its lock. */
#ifndef CLIENT_LIB_FORK_H
#define CLIENT_LIB_FORK_H

struct gemmd;

void fork_register(struct gemmd *connection);
void fork_unregister(struct gemmd *connection);

#endif
