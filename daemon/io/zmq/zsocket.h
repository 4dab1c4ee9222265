/* A ZeroMQ socket on a libuv loop.
 *
 * Its descriptor is edge-triggered, and any send or receive can use up the edge. So the loop only
 * marks the socket, as does each send, and it stays marked until a receive finds nothing. The loop
 * must not sleep while a socket is marked.
 */
#ifndef DAEMON_IO_ZSOCKET_H
#define DAEMON_IO_ZSOCKET_H

#include <stdbool.h>
#include <uv.h>
#include <zmq.h>

struct zsocket {
    void *socket;
    uv_poll_t watcher;
    bool marked;
};

/* False, with errno set, when it fails. */
bool zsocket_open(struct zsocket *zsocket, uv_loop_t *loop, void *context, int type);
bool zsocket_set(struct zsocket *zsocket, int option, int value);

/* Its memory must last until the loop has run again. A zeroed one is allowed. */
void zsocket_close(struct zsocket *zsocket);

/* Receives one message into `frames`, and counts them; 0 when there is none. Frames past `capacity`
 * are counted and dropped. Pass that count to zsocket_release. */
size_t zsocket_receive(struct zsocket *zsocket, zmq_msg_t *frames, size_t capacity);
void zsocket_release(zmq_msg_t *frames, size_t capacity, size_t count);

/* Never blocks. False, with errno set, when it fails. */
bool zsocket_send(struct zsocket *zsocket, const void *data, size_t size_bytes, bool more);
bool zsocket_send_frame(struct zsocket *zsocket, zmq_msg_t *frame, bool more);

#endif
