/* The files of an ipc endpoint: PATH for ZeroMQ, PATH.local for the local channel, and PATH.lock.
 * The daemon makes them itself, since libzmq would silently take a path from a running daemon. */
#ifndef DAEMON_IO_IPC_H
#define DAEMON_IO_IPC_H

#include <sys/types.h>
#include <sys/un.h>

#include "proto/base/error.h"

struct ipc {
    char path[sizeof(((struct sockaddr_un *)0)->sun_path)]; /* Empty unless the files are ours. */
    int lock;
};

/* Gives two listening sockets, which the caller closes. */
enum status ipc_claim(struct ipc *ipc, const char *path, mode_t mode, int *fd, int *local_fd,
                      struct error *error);

/* Removes the sockets' files. A zeroed struct is allowed. */
void ipc_release(struct ipc *ipc);

#endif
