/* Bare ZeroMQ with default options, moving the bytes of a product and computing nothing. Frames are
 * sent without a copy, and the server drops them unread but for their first word: the number of
 * bytes to send back. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "proto/base/limits.h"
#include "proto/wire/key.h"
#include "tests/bench/worker/backends.h"

static void *context, *dealer;

static int require(int result, const char *what)
{
    if (result < 0)
        die("ZeroMQ cannot %s: %s", what, zmq_strerror(errno));
    return result;
}

static void set_key(void *socket, int option, const char *key)
{
    require(zmq_setsockopt(socket, option, key, KEY_CHARACTERS + 1), "take a key");
}

static void *socket_create(int type, const char *key_file)
{
    context = zmq_ctx_new();
    void *socket = zmq_socket(context, type);
    require(socket ? 0 : -1, "make a socket");
    if (!key_file)
        return socket;
    struct key_pair pair;
    struct error error;
    if (key_pair_load(key_file, &pair, &error) != STATUS_OK)
        die("%s", error.message);
    set_key(socket, ZMQ_CURVE_PUBLICKEY, pair.public_key);
    set_key(socket, ZMQ_CURVE_SECRETKEY, pair.secret_key);
    key_pair_fini(&pair);
    return socket;
}

static size_t frame_size(size_t left_bytes)
{
    return left_bytes < LIMIT_PAYLOAD_BYTES ? left_bytes : LIMIT_PAYLOAD_BYTES;
}

static void send_frame(void *socket, void *data, size_t size_bytes)
{
    zmq_msg_t frame;
    zmq_msg_init_data(&frame, data, size_bytes, NULL, NULL);
    require(zmq_msg_send(&frame, socket, 0), "send");
}

static void send_matrix(void *data, size_t size_bytes, uint32_t reply_bytes)
{
    for (char *at = data, *end = at + size_bytes; at < end;) {
        const size_t size = frame_size((size_t)(end - at));
        const uint32_t wanted = at + size == end ? reply_bytes : 0;
        memcpy(at, &wanted, sizeof wanted);
        send_frame(dealer, at, size);
        at += size;
    }
}

static void open_dealer(const struct load *load)
{
    dealer = socket_create(ZMQ_DEALER, load->address.key_file);
    if (load->address.server_key)
        set_key(dealer, ZMQ_CURVE_SERVERKEY, load->address.server_key);
    require(zmq_connect(dealer, load->address.endpoint), "connect");
}

static void close_dealer(void)
{
    zmq_close(dealer);
    zmq_ctx_term(context);
}

static void *allocate_plain(size_t size_bytes)
{
    return allocate(1, size_bytes);
}

static void submit(const struct station *station, int slot, int weight)
{
    (void)weight;
    const struct load *load = &station->load;
    if (station->b)
        send_matrix(station->b, load_b_size(load), 0);
    send_matrix(station->a[slot], load_a_size(load), (uint32_t)load_d_size(load));
}

static void wait_for(const struct station *station, int slot)
{
    for (char *at = (char *)station->d[slot], *end = at + load_d_size(&station->load); at < end;) {
        const size_t size = frame_size((size_t)(end - at));
        const int received = require(zmq_recv(dealer, at, size, 0), "receive");
        if ((size_t)received != size)
            die("WRONG: the echo has %d bytes, not %zu", received, size);
        at += size;
    }
}

const struct backend through_zeromq = {
    .open = open_dealer,
    .allocate = allocate_plain,
    .release = free,
    .submit = submit,
    .wait = wait_for,
    .close = close_dealer,
};

static void echo_one(void *router, void *filler)
{
    char client[256];
    uint32_t wanted = 0;
    const int client_size = require(zmq_recv(router, client, sizeof client, 0), "receive");
    require(zmq_recv(router, &wanted, sizeof wanted, 0), "receive");
    for (size_t left = wanted; left > 0; left -= frame_size(left)) {
        require(zmq_send(router, client, (size_t)client_size, ZMQ_SNDMORE), "send");
        send_frame(router, filler, frame_size(left));
    }
}

void echo_serve(const char *key_file)
{
    void *router = socket_create(ZMQ_ROUTER, key_file);
    const int curve = key_file != NULL;
    char endpoint[64];
    size_t endpoint_size = sizeof endpoint;
    require(zmq_setsockopt(router, ZMQ_CURVE_SERVER, &curve, sizeof curve), "choose its security");
    require(zmq_bind(router, "tcp://127.0.0.1:*"), "bind");
    require(zmq_getsockopt(router, ZMQ_LAST_ENDPOINT, endpoint, &endpoint_size), "name its port");
    puts(endpoint);
    fflush(stdout);

    static char filler[LIMIT_PAYLOAD_BYTES];
    memset(filler, 0x5a, sizeof filler);
    for (;;)
        echo_one(router, filler);
}
