#include "daemon/io/systemd.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "daemon/io/tcp.h"
#include "proto/wire/ring.h"

enum {
    FEEDS_PER_TIMEOUT = 3
};

/* False for a socket that has no path. */
static bool name_ipc_socket(int fd, char *endpoint, size_t size)
{
    struct sockaddr_un address = {0};
    socklen_t length = sizeof address;
    if (getsockname(fd, (struct sockaddr *)&address, &length) != 0 || !address.sun_path[0])
        return false;
    snprintf(endpoint, size, "ipc://%.*s", (int)sizeof address.sun_path, address.sun_path);
    return true;
}

static bool name_stream_socket(int fd, char *endpoint, size_t size)
{
    if (sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) > 0)
        return name_ipc_socket(fd, endpoint, size);
    char address[TCP_NAME_BYTES];
    if (sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, 1, 0) <= 0 || !tcp_name(fd, address))
        return false;
    snprintf(endpoint, size, "tcp://%s", address);
    return true;
}

static bool is_local_channel(int fd)
{
    return sd_is_socket_unix(fd, SOCK_SEQPACKET, 1, NULL, 0) > 0;
}

static enum status pair_local_channel(int fd, struct systemd_socket *sockets, size_t count,
                                      struct error *error)
{
    char name[sizeof sockets->endpoint] = "";
    name_ipc_socket(fd, name, sizeof name);
    for (size_t i = 0; i < count; i++) {
        const size_t length = strlen(sockets[i].endpoint);
        if (strncmp(name, sockets[i].endpoint, length) == 0 &&
            strcmp(name + length, LOCAL_SOCKET_SUFFIX) == 0) {
            sockets[i].local_fd = fd;
            return STATUS_OK;
        }
    }
    return failure(error, STATUS_INVALID,
                   "socket activation: the packet socket '%s' is not PATH.local beside a stream "
                   "socket at PATH",
                   name);
}

enum status systemd_take_sockets(struct systemd_socket sockets[SYSTEMD_SOCKET_LIMIT], size_t *count,
                                 struct error *error)
{
    *count = 0;
    const int passed = sd_listen_fds(true);
    if (passed < 0)
        return failure(error, STATUS_INVALID, "socket activation: %s", strerror(-passed));
    if (passed > SYSTEMD_SOCKET_LIMIT)
        return failure(error, STATUS_INVALID, "socket activation: %d sockets, but the limit is %d",
                       passed, SYSTEMD_SOCKET_LIMIT);

    const int end = SD_LISTEN_FDS_START + passed;
    for (int fd = SD_LISTEN_FDS_START; fd < end; fd++) {
        fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
        if (is_local_channel(fd))
            continue;
        struct systemd_socket *socket = &sockets[(*count)++];
        *socket = (struct systemd_socket){.fd = fd, .local_fd = -1};
        if (!name_stream_socket(fd, socket->endpoint, sizeof socket->endpoint))
            return failure(
                error, STATUS_INVALID,
                "socket activation: descriptor %d does not listen at a path or a tcp port", fd);
    }
    for (int fd = SD_LISTEN_FDS_START; fd < end; fd++)
        if (is_local_channel(fd) && pair_local_channel(fd, sockets, *count, error))
            return error->status;
    return STATUS_OK;
}

void systemd_notify_ready(const char *status)
{
    sd_notifyf(false, "READY=1\nSTATUS=%s", status);
}

void systemd_notify_reloading(void)
{
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, uv_hrtime() / 1000);
}

void systemd_notify_stopping(const char *status)
{
    sd_notifyf(false, "STOPPING=1\nSTATUS=%s", status);
}

static void feed_watchdog(uv_timer_t *timer)
{
    (void)timer;
    sd_notify(false, "WATCHDOG=1");
}

void systemd_start_watchdog(uv_timer_t *timer)
{
    uint64_t timeout_us;
    if (sd_watchdog_enabled(false, &timeout_us) > 0)
        uv_timer_start(timer, feed_watchdog, 0, timeout_us / 1000 / FEEDS_PER_TIMEOUT + 1);
}
