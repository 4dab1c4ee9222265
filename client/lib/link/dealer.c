/* A DEALER socket, and a monitor that tells when its one connection has failed.
 *
 * libzmq would reconnect silently, perhaps to another daemon, and deliver what was queued. Turning
 * that off also discards the replies that came just before the end, so it is put off for good.
 *
 * libzmq tries one address of a host: with ZMQ_IPV6 an IPv6 one, even if the daemon listens on the
 * IPv4 one, and without it never. So IPv4 is tried first and then IPv6, and nothing is sent until
 * one of them has connected.
 */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "client/lib/link/context.h"
#include "client/lib/link/link.h"
#include "client/lib/memory/sizes.h"
#include "proto/base/limits.h"
#include "proto/base/list.h"
#include "proto/wire/traffic.h"

enum {
    QUEUED_MESSAGES = 32, /* Bounds the copy of an upload that waits in libzmq. */
    LINGER_MS = 250
};

struct frames {
    zmq_msg_t envelope, payload;
};

struct zmq_link {
    struct link link;
    void *context, *dealer, *monitor;
    int dealer_fd, monitor_fd;
    int stream_fd; /* libzmq's own socket; -1 until it has connected. */
    bool is_last_try, established;
    bool blocked; /* `out` waits for room. */
    struct frames out, in;
};

static struct zmq_link *zmq_of(const struct link *link)
{
    return container_of(link, struct zmq_link, link);
}

/* ---- Messages */

/* glibc gives freed memory back to the system once it has twice the largest block that it has seen
 * freed. With chunks alone that is after every second chunk, and each is faulted in anew. */
static void keep_chunks_in_heap(void)
{
    void *volatile block = malloc(2 * (size_t)LIMIT_OUTPUT_WINDOW_BYTES);
    free(block);
}

static bool resize(zmq_msg_t *frame, size_t size_bytes)
{
    zmq_msg_close(frame);
    if (zmq_msg_init_size(frame, size_bytes) == 0)
        return true;
    zmq_msg_init(frame);
    return false;
}

static uint8_t *dealer_start(struct link *link, const uint8_t *envelope, size_t envelope_bytes,
                             size_t payload_bytes)
{
    struct zmq_link *zmq = zmq_of(link);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (payload_bytes > LIMIT_EAGER_BYTES)
        pthread_once(&once, keep_chunks_in_heap);
    if (!resize(&zmq->out.envelope, envelope_bytes) || !resize(&zmq->out.payload, payload_bytes))
        return NULL;
    memcpy(zmq_msg_data(&zmq->out.envelope), envelope, envelope_bytes);
    zmq->blocked = true;
    return zmq_msg_data(&zmq->out.payload);
}

static bool send_frame(struct zmq_link *zmq, zmq_msg_t *frame, int flags)
{
    return TEMP_FAILURE_RETRY(zmq_msg_send(frame, zmq->dealer, ZMQ_DONTWAIT | flags)) >= 0;
}

static bool dealer_flush(struct link *link)
{
    struct zmq_link *zmq = zmq_of(link);
    if (!zmq->blocked)
        return zmq->stream_fd >= 0;
    /* The queue counts whole messages, so a second frame always has room. */
    const bool has_payload = zmq_msg_size(&zmq->out.payload) > 0;
    if (!send_frame(zmq, &zmq->out.envelope, has_payload ? ZMQ_SNDMORE : 0))
        return false;
    if (has_payload && !send_frame(zmq, &zmq->out.payload, 0))
        error_format(&link->failure, STATUS_DISCONNECTED, "cannot send to the daemon at %s: %s",
                     link->target->endpoint, zmq_strerror(errno));
    zmq->blocked = false;
    return true;
}

static bool receive_frame(void *socket, zmq_msg_t *frame)
{
    return TEMP_FAILURE_RETRY(zmq_msg_recv(frame, socket, ZMQ_DONTWAIT)) >= 0;
}

/* Keeps the first frame and the last. */
static bool receive_frames(void *socket, struct frames *frames)
{
    resize(&frames->payload, 0);
    if (!receive_frame(socket, &frames->envelope))
        return false;
    for (bool more = zmq_msg_more(&frames->envelope); more;)
        more = receive_frame(socket, &frames->payload) && zmq_msg_more(&frames->payload);
    return true;
}

static bool dealer_receive(struct link *link, struct incoming *message)
{
    struct frames *in = &zmq_of(link)->in;
    if (!receive_frames(zmq_of(link)->dealer, in))
        return false;
    *message = (struct incoming){zmq_msg_data(&in->envelope), zmq_msg_data(&in->payload),
                                 zmq_msg_size(&in->envelope), zmq_msg_size(&in->payload)};
    return true;
}

static int get_option(void *socket, int option)
{
    int value = 0;
    size_t size = sizeof value;
    TEMP_FAILURE_RETRY(zmq_getsockopt(socket, option, &value, &size));
    return value;
}

/* ZMQ_FD is edge-triggered and any use of the socket can eat the edge, so this comes last. */
static bool dealer_arm(struct link *link, struct pollfd descriptors[LINK_DESCRIPTORS])
{
    struct zmq_link *zmq = zmq_of(link);
    descriptors[0] = (struct pollfd){.fd = zmq->monitor_fd, .events = POLLIN};
    descriptors[1] = (struct pollfd){.fd = zmq->dealer_fd, .events = POLLIN};
    const int awaited = ZMQ_POLLIN | (zmq->blocked ? ZMQ_POLLOUT : 0);
    return !(get_option(zmq->dealer, ZMQ_EVENTS) & awaited);
}

static uint64_t dealer_quiet_ms(const struct link *link)
{
    const struct traffic traffic = traffic_read(zmq_of(link)->stream_fd);
    return traffic.received_bytes ? traffic.quiet_ms : UINT64_MAX;
}

/* ---- The monitor */

static bool set_option(void *socket, int option, int value)
{
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static bool connect_dealer(struct zmq_link *zmq, bool ipv6)
{
    const struct target *target = zmq->link.target;
    zmq->is_last_try = ipv6 || target->ipc_path;
    return set_option(zmq->dealer, ZMQ_IPV6, ipv6) &&
           TEMP_FAILURE_RETRY(zmq_connect(zmq->dealer, target->endpoint)) == 0;
}

static bool try_ipv6(struct zmq_link *zmq)
{
    return !zmq->is_last_try && zmq->stream_fd < 0 &&
           TEMP_FAILURE_RETRY(zmq_disconnect(zmq->dealer, zmq->link.target->endpoint)) == 0 &&
           connect_dealer(zmq, true);
}

static void explain(struct zmq_link *zmq, int event)
{
    const struct target *target = zmq->link.target;
    struct error *error = &zmq->link.failure;
    const char *advice = *target->server_key ? "is GEMMD_SERVER_KEY its key, and does it use keys?"
                                             : "does it need GEMMD_KEY_FILE and GEMMD_SERVER_KEY?";
    if (zmq->established)
        error_format(error, STATUS_DISCONNECTED, "lost the daemon at %s: it closed the connection",
                     target->endpoint);
    else if (event == ZMQ_EVENT_CONNECT_RETRIED)
        error_format(error, STATUS_DISCONNECTED,
                     "no daemon at %s (nothing accepts a connection there): start gemmd, or set "
                     "GEMMD_ENDPOINT",
                     target->endpoint);
    else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
        error_format(error, STATUS_DENIED, "the daemon at %s does not admit %s%s", target->endpoint,
                     *target->server_key ? "the key " : "this client", target->keys.public_key);
    else
        error_format(error,
                     event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL ? STATUS_DENIED
                                                                  : STATUS_DISCONNECTED,
                     "the handshake with %s failed: %s", target->endpoint, advice);
}

static void dealer_check(struct link *link)
{
    struct zmq_link *zmq = zmq_of(link);
    while (receive_frames(zmq->monitor, &zmq->in)) {
        const uint8_t *news = zmq_msg_data(&zmq->in.envelope);
        uint16_t event;
        memcpy(&event, news, sizeof event);
        if (event == ZMQ_EVENT_CONNECTED)
            memcpy(&zmq->stream_fd, news + sizeof event, sizeof zmq->stream_fd);
        else if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED)
            zmq->established = true;
        else if (!link->failure.status && !try_ipv6(zmq))
            explain(zmq, event);
    }
}

static bool start_monitor(struct zmq_link *zmq)
{
    static atomic_ulong serial;
    char endpoint[48];
    snprintf(endpoint, sizeof endpoint, "inproc://monitor-%lu", atomic_fetch_add(&serial, 1));
    const int events = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL |
                       ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
    zmq->monitor = zmq_socket(zmq->context, ZMQ_PAIR);
    return zmq->monitor &&
           TEMP_FAILURE_RETRY(zmq_socket_monitor(zmq->dealer, endpoint, events)) == 0 &&
           TEMP_FAILURE_RETRY(zmq_connect(zmq->monitor, endpoint)) == 0;
}

/* ---- Opening and ending */

static bool set_key(void *socket, int option, const char *key)
{
    return zmq_setsockopt(socket, option, key, KEY_CHARACTERS + 1) == 0;
}

static bool configure(void *dealer, const struct target *target)
{
    const int64_t frame_bytes = LIMIT_REPLY_ENVELOPE_BYTES + CURVE_OVERHEAD_BYTES;
    return set_option(dealer, ZMQ_RECONNECT_IVL, INT_MAX / 2) &&
           set_option(dealer, ZMQ_SNDHWM, QUEUED_MESSAGES) && set_option(dealer, ZMQ_RCVHWM, 0) &&
           set_option(dealer, ZMQ_LINGER, 0) &&
           zmq_setsockopt(dealer, ZMQ_MAXMSGSIZE, &frame_bytes, sizeof frame_bytes) == 0 &&
           (!*target->server_key ||
            (set_key(dealer, ZMQ_CURVE_SERVERKEY, target->server_key) &&
             set_key(dealer, ZMQ_CURVE_PUBLICKEY, target->keys.public_key) &&
             set_key(dealer, ZMQ_CURVE_SECRETKEY, target->keys.secret_key)));
}

static void close_sockets(struct zmq_link *zmq, int linger_ms)
{
    if (zmq->dealer) {
        /* First, or the I/O thread could block on an event that has no reader. */
        zmq_socket_monitor(zmq->dealer, NULL, 0);
        set_option(zmq->dealer, ZMQ_LINGER, linger_ms);
        zmq_close(zmq->dealer);
    }
    if (zmq->monitor)
        zmq_close(zmq->monitor);
    if (zmq->context)
        context_release(zmq->context);
}

static void dealer_end(struct link *link, enum link_end how)
{
    struct zmq_link *zmq = zmq_of(link);
    zmq_msg_close(&zmq->out.envelope);
    zmq_msg_close(&zmq->out.payload);
    zmq_msg_close(&zmq->in.envelope);
    zmq_msg_close(&zmq->in.payload);
    /* Sockets do not survive a fork, not even to be closed. */
    if (how != LINK_ABANDON)
        close_sockets(zmq, how == LINK_CLOSE ? LINGER_MS : 0);
    free(zmq);
}

static enum status dial(struct zmq_link *zmq, struct error *error)
{
    const struct target *target = zmq->link.target;
    if (!(zmq->context = context_acquire()) ||
        !(zmq->dealer = zmq_socket(zmq->context, ZMQ_DEALER)) || !configure(zmq->dealer, target) ||
        !start_monitor(zmq) || !connect_dealer(zmq, strchr(target->endpoint, '[') != NULL)) {
        const enum status status = errno == EINVAL ? STATUS_INVALID : STATUS_NO_MEMORY;
        return failure(error, status, "cannot connect to %s: %s", target->endpoint,
                       zmq_strerror(errno));
    }
    zmq->dealer_fd = get_option(zmq->dealer, ZMQ_FD);
    zmq->monitor_fd = get_option(zmq->monitor, ZMQ_FD);
    dealer_check(&zmq->link); /* A descriptor fires only after its socket was found empty. */
    return STATUS_OK;
}

enum status link_open_zmq(const struct target *target, struct link **link, struct error *error)
{
    static const struct link_methods methods = {
        .start = dealer_start,
        .flush = dealer_flush,
        .receive = dealer_receive,
        .arm = dealer_arm,
        .check = dealer_check,
        .quiet_ms = dealer_quiet_ms,
        .end = dealer_end,
    };
    /* libzmq does not say why a connection failed. A name that starts with '@' is no file. */
    const char *path = target->ipc_path;
    if (path && *path != '@' && eaccess(path, W_OK) != 0)
        return target_explain_ipc(target, errno, error);

    struct zmq_link *zmq = calloc(1, sizeof *zmq);
    if (!zmq)
        return out_of_memory(error);
    zmq->link =
        (struct link){.methods = &methods, .target = target, .batch_bytes = LIMIT_PAYLOAD_BYTES};
    zmq->stream_fd = -1;
    zmq_msg_init(&zmq->out.envelope);
    zmq_msg_init(&zmq->out.payload);
    zmq_msg_init(&zmq->in.envelope);
    zmq_msg_init(&zmq->in.payload);
    const enum status status = dial(zmq, error);
    if (status)
        dealer_end(&zmq->link, LINK_DROP);
    else
        *link = &zmq->link;
    return status;
}
