#include "daemon/io/zmq/router.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/io/zmq/gauge.h"
#include "daemon/io/zmq/zap.h"

enum {
    ID_BYTES = 5, /* As libzmq makes them: a zero, and a counter with a random start. */
    QUEUE_MESSAGES = 64,
    MESSAGES_PER_POLL = 64,
};

enum {
    FRAME_ID,
    FRAME_ENVELOPE,
    FRAME_PAYLOAD,
    FRAME_COUNT
};

struct client {
    struct link link;
    struct router *router;
    struct list in_bucket, in_blocked;
    struct gauge gauge;
    uint64_t serial; /* Of its connection, since another may come to have its routing id. */
    size_t id_bytes;
    unsigned char id[255];
    zmq_msg_t envelope, payload; /* The message that is being sent. */
};

/* Heartbeats stay off and the receive queue has no bound: with either, a peer that leaves at the
 * wrong moment aborts libzmq. Credits bound what a client sends. */
static bool configure(struct router *router, const struct listener *listener, int fd)
{
    struct zsocket *zsocket = &router->zsocket;
    const char *domain = router->is_tcp ? ZAP_DOMAIN_TCP : ZAP_DOMAIN_IPC;
    const int64_t frame_bytes = LIMIT_ENVELOPE_BYTES + CURVE_OVERHEAD_BYTES;
    const char *key = router->is_tcp ? listener->secret_key : NULL;
    return zsocket_set(zsocket, ZMQ_ROUTER_MANDATORY, 1) && zsocket_set(zsocket, ZMQ_RCVHWM, 0) &&
           zsocket_set(zsocket, ZMQ_SNDHWM, QUEUE_MESSAGES) &&
           zsocket_set(zsocket, ZMQ_TCP_KEEPALIVE, 1) && zsocket_set(zsocket, ZMQ_USE_FD, fd) &&
           zmq_setsockopt(zsocket->socket, ZMQ_MAXMSGSIZE, &frame_bytes, sizeof frame_bytes) == 0 &&
           zmq_setsockopt(zsocket->socket, ZMQ_ZAP_DOMAIN, domain, strlen(domain)) == 0 &&
           (!key ||
            (zsocket_set(zsocket, ZMQ_CURVE_SERVER, 1) &&
             zmq_setsockopt(zsocket->socket, ZMQ_CURVE_SECRETKEY, key, CURVE_KEY_CHARS + 1) == 0));
}

enum status router_open(struct router *router, uv_loop_t *loop, void *context, struct links *links,
                        const struct listener *listener, int fd, struct error *error)
{
    router->links = links;
    list_init(&router->blocked);
    list_init(&router->gauges);
    for (size_t i = 0; i < ROUTER_BUCKETS; i++)
        list_init(&router->buckets[i]);
    if (!zsocket_open(&router->zsocket, loop, context, ZMQ_ROUTER) ||
        !configure(router, listener, fd) ||
        zmq_bind(router->zsocket.socket, listener->endpoint) < 0)
        return failure(error, STATUS_INVALID, "%s", zmq_strerror(errno));
    return STATUS_OK;
}

void router_describe(struct router *router, char *endpoint, size_t size)
{
    if (zmq_getsockopt(router->zsocket.socket, ZMQ_LAST_ENDPOINT, endpoint, &size) < 0 && size)
        endpoint[0] = '\0';
}

/* A ROUTER takes or refuses a message by its first frame. False when the client has gone. */
static bool send_pending(struct client *client)
{
    struct zsocket *zsocket = &client->router->zsocket;
    const bool has_payload = zmq_msg_size(&client->payload) > 0;
    list_remove(&client->in_blocked);
    client->link.blocked = !zsocket_send(zsocket, client->id, client->id_bytes, true);
    if (client->link.blocked) {
        list_append(&client->router->blocked, &client->in_blocked);
        return errno == EAGAIN;
    }
    return zsocket_send_frame(zsocket, &client->envelope, has_payload) &&
           (!has_payload || zsocket_send_frame(zsocket, &client->payload, false));
}

static bool make_frame(zmq_msg_t *frame, size_t size_bytes)
{
    zmq_msg_close(frame);
    if (zmq_msg_init_size(frame, size_bytes) == 0)
        return true;
    zmq_msg_init(frame);
    return false;
}

static bool send_message(struct link *link, const struct outgoing *outgoing, int fd,
                         uint64_t handle)
{
    struct client *client = container_of(link, struct client, link);
    (void)fd;
    (void)handle;
    if (!make_frame(&client->envelope, outgoing->envelope_bytes) ||
        !make_frame(&client->payload, outgoing->payload_bytes))
        return link_lack_memory(link);
    memcpy(zmq_msg_data(&client->envelope), outgoing->envelope, outgoing->envelope_bytes);
    encode_payload(outgoing, zmq_msg_data(&client->payload));
    return send_pending(client);
}

static void destroy(struct link *link)
{
    struct client *client = container_of(link, struct client, link);
    list_remove(&client->in_bucket);
    gauge_fini(&client->gauge);
    list_remove(&client->in_blocked);
    zmq_msg_close(&client->envelope);
    zmq_msg_close(&client->payload);
    free(client);
}

static struct list *bucket_of(struct router *router, zmq_msg_t *id)
{
    const unsigned char *bytes = zmq_msg_data(id);
    size_t hash = 0;
    for (size_t i = 0; i < zmq_msg_size(id); i++)
        hash = hash << 8 | bytes[i];
    return &router->buckets[hash % ROUTER_BUCKETS];
}

static struct client *add_client(struct router *router, zmq_msg_t *frames)
{
    static const struct link_ops ops = {send_message, destroy};
    struct peer peer;
    const uint64_t serial = zap_identify(&frames[FRAME_ENVELOPE], &peer);
    const size_t id_bytes = zmq_msg_size(&frames[FRAME_ID]);
    struct client *client = serial && id_bytes <= sizeof client->id ? malloc(sizeof *client) : NULL;
    if (!client)
        return NULL;
    *client = (struct client){.router = router, .serial = serial, .id_bytes = id_bytes};
    link_init(&client->link, &ops, router->links, &peer, false);
    const char *address = zmq_msg_gets(&frames[FRAME_ENVELOPE], "Peer-Address");
    snprintf(client->link.name.origin, sizeof client->link.name.origin, "%s",
             address ? address : "");
    memcpy(client->id, zmq_msg_data(&frames[FRAME_ID]), id_bytes);
    zmq_msg_init(&client->envelope);
    zmq_msg_init(&client->payload);
    list_init(&client->in_blocked);
    gauge_init(&client->gauge, &client->link);
    if (router->is_tcp)
        gauge_start(&client->gauge, &router->gauges,
                    zmq_msg_get(&frames[FRAME_ENVELOPE], ZMQ_SRCFD));
    list_append(bucket_of(router, &frames[FRAME_ID]), &client->in_bucket);
    return client;
}

static struct client *find_client(struct router *router, zmq_msg_t *frames)
{
    zmq_msg_t *id = &frames[FRAME_ID];
    list_for_each(struct client, client, bucket_of(router, id), in_bucket) {
        if (client->id_bytes != zmq_msg_size(id) ||
            memcmp(client->id, zmq_msg_data(id), client->id_bytes) != 0)
            continue;
        if (client->serial == zap_identify(&frames[FRAME_ENVELOPE], NULL))
            return client;
        link_close(&client->link);
    }
    return add_client(router, frames);
}

static enum status check_message(const struct client *client, size_t frame_count,
                                 const struct incoming *incoming, struct error *error)
{
    /* A chosen id could be guessed, and claimed with its replies once the client has left. */
    if (client->id_bytes != ID_BYTES || client->id[0] != 0)
        return failure(error, STATUS_INVALID, "a client may not set its own routing id");
    if (frame_count > FRAME_COUNT)
        return failure(error, STATUS_INVALID, "a message has %zu frames, but the limit is 2",
                       frame_count - 1);
    return incoming_check_sizes(&incoming_from_client, incoming->envelope_bytes,
                                incoming->payload_bytes, error);
}

static void receive(struct router *router, zmq_msg_t *frames, size_t count)
{
    struct client *client = count > FRAME_ENVELOPE ? find_client(router, frames) : NULL;
    if (!client)
        return;
    client->gauge.had_message = true;
    struct incoming incoming = {.envelope = zmq_msg_data(&frames[FRAME_ENVELOPE]),
                                .envelope_bytes = zmq_msg_size(&frames[FRAME_ENVELOPE])};
    if (count > FRAME_PAYLOAD) {
        incoming.payload = zmq_msg_data(&frames[FRAME_PAYLOAD]);
        incoming.payload_bytes = zmq_msg_size(&frames[FRAME_PAYLOAD]);
    }
    struct error error;
    if (check_message(client, count, &incoming, &error))
        link_refuse(&client->link, 0, &error);
    else
        link_receive(&client->link, &incoming);
}

bool router_poll(struct router *router, uint64_t now_ns)
{
    zmq_msg_t frames[FRAME_COUNT];
    size_t count, served = 0;
    for (; served < MESSAGES_PER_POLL &&
           (count = zsocket_receive(&router->zsocket, frames, FRAME_COUNT));
         served++) {
        receive(router, frames, count);
        zsocket_release(frames, FRAME_COUNT, count);
    }
    return gauges_read(&router->gauges, now_ns) || served > 0;
}

void router_retry(struct router *router)
{
    struct list due;
    list_move_all(&due, &router->blocked);
    list_for_each(struct client, client, &due, in_blocked) {
        if (send_pending(client))
            link_flush(&client->link);
        else
            link_close(&client->link);
    }
}
