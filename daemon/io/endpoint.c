#include "daemon/io/endpoint.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/io/tcp.h"

enum {
    ACCEPTS_PER_POLL = 16
};

static void on_connection(uv_poll_t *acceptor, int status, int events)
{
    struct endpoint *endpoint = acceptor->data;
    (void)status;
    (void)events;
    for (int i = 0; i < ACCEPTS_PER_POLL; i++) {
        const int socket = accept4(endpoint->local_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (socket >= 0) {
            channels_adopt(endpoint->channels, socket);
            continue;
        }
        /* The connection stays in the backlog, and would wake the loop without end. */
        if ((errno == EMFILE || errno == ENFILE) && !channels_drop_stranger(endpoint->channels)) {
            endpoint->paused = true;
            uv_poll_stop(acceptor);
        }
        return;
    }
}

static enum status accept_local(struct endpoint *endpoint, int local_fd, struct error *error)
{
    const int result = uv_poll_init(endpoint->channels->loop, &endpoint->acceptor, local_fd);
    if (result < 0) {
        close(local_fd);
        return failure(error, STATUS_INVALID, "%s", uv_strerror(result));
    }
    endpoint->local_fd = local_fd;
    endpoint->acceptor.data = endpoint;
    uv_poll_start(&endpoint->acceptor, UV_READABLE, on_connection);
    return STATUS_OK;
}

enum status endpoint_open(struct endpoint *endpoint, void *context, struct channels *channels,
                          const struct listener *listener, struct error *error)
{
    int fd = listener->fd, local_fd = listener->local_fd;
    struct address address;
    endpoint->channels = channels;
    endpoint->local_fd = -1;
    if (address_parse_endpoint(listener->endpoint, &address, error))
        return error->status;
    if (fd < 0 && (address.path ? ipc_claim(&endpoint->ipc, address.path, listener->mode, &fd,
                                            &local_fd, error)
                                : tcp_listen(&address, &fd, error)))
        return error->status;
    if (local_fd >= 0 && accept_local(endpoint, local_fd, error))
        return error->status;
    endpoint->router.is_tcp = !address.path;
    return router_open(&endpoint->router, channels->loop, context, channels->links, listener, fd,
                       error);
}

void endpoint_close(struct endpoint *endpoint)
{
    zsocket_close(&endpoint->router.zsocket);
    ipc_release(&endpoint->ipc);
    if (endpoint->local_fd < 0)
        return;
    uv_close((uv_handle_t *)&endpoint->acceptor, NULL);
    close(endpoint->local_fd);
    endpoint->local_fd = -1;
}

bool endpoint_is_held_up(const struct endpoint *endpoint)
{
    return endpoint->paused || !list_is_empty(&endpoint->router.blocked);
}

void endpoint_retry(struct endpoint *endpoint)
{
    if (endpoint->paused)
        uv_poll_start(&endpoint->acceptor, UV_READABLE, on_connection);
    endpoint->paused = false;
    router_retry(&endpoint->router);
}
