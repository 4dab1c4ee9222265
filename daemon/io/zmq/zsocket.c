#include "daemon/io/zmq/zsocket.h"

#include <errno.h>

/* Long enough for a session's last reply to leave. The default would hang the exit. */
enum {
    LINGER_MS = 500
};

static void on_edge(uv_poll_t *watcher, int status, int events)
{
    (void)status;
    (void)events;
    ((struct zsocket *)watcher->data)->marked = true;
}

bool zsocket_set(struct zsocket *zsocket, int option, int value)
{
    return zmq_setsockopt(zsocket->socket, option, &value, sizeof value) == 0;
}

bool zsocket_open(struct zsocket *zsocket, uv_loop_t *loop, void *context, int type)
{
    int fd;
    size_t size = sizeof fd;
    *zsocket = (struct zsocket){.socket = zmq_socket(context, type), .marked = true};
    if (!zsocket->socket)
        return false;
    if (!zsocket_set(zsocket, ZMQ_LINGER, LINGER_MS) ||
        zmq_getsockopt(zsocket->socket, ZMQ_FD, &fd, &size) < 0 ||
        (errno = -uv_poll_init(loop, &zsocket->watcher, fd))) {
        zmq_close(zsocket->socket);
        zsocket->socket = NULL;
        return false;
    }
    zsocket->watcher.data = zsocket;
    uv_poll_start(&zsocket->watcher, UV_READABLE, on_edge);
    return true;
}

void zsocket_close(struct zsocket *zsocket)
{
    if (!zsocket->socket)
        return;
    uv_close((uv_handle_t *)&zsocket->watcher, NULL);
    zmq_close(zsocket->socket);
    zsocket->socket = NULL;
    zsocket->marked = false;
}

static bool receive_frame(struct zsocket *zsocket, zmq_msg_t *frame)
{
    zmq_msg_init(frame);
    while (zmq_msg_recv(frame, zsocket->socket, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

size_t zsocket_receive(struct zsocket *zsocket, zmq_msg_t *frames, size_t capacity)
{
    size_t count = 0;
    for (bool more = zsocket->marked; more; count++) {
        zmq_msg_t spare, *frame = count < capacity ? &frames[count] : &spare;
        if (!receive_frame(zsocket, frame)) {
            zsocket->marked = false;
            break;
        }
        more = zmq_msg_more(frame);
        if (frame == &spare)
            zmq_msg_close(frame);
    }
    return count;
}

void zsocket_release(zmq_msg_t *frames, size_t capacity, size_t count)
{
    for (size_t i = 0; i < count && i < capacity; i++)
        zmq_msg_close(&frames[i]);
}

bool zsocket_send_frame(struct zsocket *zsocket, zmq_msg_t *frame, bool more)
{
    zsocket->marked = true;
    while (zmq_msg_send(frame, zsocket->socket, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0)) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool zsocket_send(struct zsocket *zsocket, const void *data, size_t size_bytes, bool more)
{
    zsocket->marked = true;
    while (zmq_send(zsocket->socket, data, size_bytes, ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0)) < 0)
        if (errno != EINTR)
            return false;
    return true;
}
