/* What the daemon and a service manager tell each other. Without one, none of it does anything. */
#ifndef DAEMON_IO_SYSTEMD_H
#define DAEMON_IO_SYSTEMD_H

#include <uv.h>

#include "proto/base/error.h"

enum {
    SYSTEMD_SOCKET_LIMIT = 16
};

/* A socket that the manager opened, and that already listens. */
struct systemd_socket {
    char endpoint[128]; /* ipc://PATH or tcp://HOST:PORT */
    int fd;
    int local_fd; /* The SOCK_SEQPACKET socket at PATH.local, or -1. */
};

/* Takes them, once and before any thread starts. A socket of no use to the daemon is an error. */
enum status systemd_take_sockets(struct systemd_socket sockets[SYSTEMD_SOCKET_LIMIT], size_t *count,
                                 struct error *error);

/* `status` is a line for `systemctl status`. A reload also ends with "ready". */
void systemd_notify_ready(const char *status);
void systemd_notify_reloading(void);
void systemd_notify_stopping(const char *status);

/* Feeds the watchdog from the timer's loop, so that it starves when the loop is stuck. */
void systemd_start_watchdog(uv_timer_t *timer);

#endif
