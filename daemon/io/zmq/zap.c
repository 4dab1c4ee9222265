#include "daemon/io/zmq/zap.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/system/log.h"

/* The frames of a request, by ZeroMQ RFC 27. */
enum {
    VERSION,
    REQUEST_ID,
    DOMAIN,
    ADDRESS,
    ROUTING_ID,
    MECHANISM,
    CREDENTIALS,
    FRAME_COUNT
};

enum {
    CURVE_KEY_BYTES = 32,
    REQUESTS_PER_POLL = 64,
    LOG_BURST = 4
};

enum status zap_open(struct zap *zap, uv_loop_t *loop, void *context,
                     const struct server_hooks *hooks, struct error *error)
{
    *zap = (struct zap){.hooks = hooks};
    if (!zsocket_open(&zap->zsocket, loop, context, ZMQ_REP) ||
        !zsocket_set(&zap->zsocket, ZMQ_LINGER, 0) ||
        zmq_bind(zap->zsocket.socket, "inproc://zeromq.zap.01") < 0)
        return failure(error, STATUS_NO_MEMORY, "cannot start authentication: %s",
                       zmq_strerror(errno));
    return STATUS_OK;
}

static bool frame_is(zmq_msg_t *frame, const char *text)
{
    return zmq_msg_size(frame) == strlen(text) &&
           memcmp(zmq_msg_data(frame), text, strlen(text)) == 0;
}

/* On ipc, libzmq takes the address from the kernel, as HOST:UID:GID:PID. */
static bool parse_uid(const char *address, uid_t *uid)
{
    const char *colon = strchr(address, ':');
    char *end = NULL;
    if (colon)
        *uid = (uid_t)strtoul(colon + 1, &end, 10);
    return colon && end > colon + 1 && *end == ':';
}

static bool read_peer(zmq_msg_t *frames, size_t count, const char *address, struct peer *peer)
{
    if (frame_is(&frames[MECHANISM], "CURVE")) {
        peer->kind = PEER_KEY;
        return count == FRAME_COUNT && zmq_msg_size(&frames[CREDENTIALS]) == CURVE_KEY_BYTES &&
               zmq_z85_encode(peer->key, zmq_msg_data(&frames[CREDENTIALS]), CURVE_KEY_BYTES);
    }
    peer->kind = frame_is(&frames[DOMAIN], ZAP_DOMAIN_IPC) ? PEER_UID : PEER_ANONYMOUS;
    return frame_is(&frames[MECHANISM], "NULL") &&
           (peer->kind == PEER_ANONYMOUS || parse_uid(address, &peer->uid));
}

static void log_refusal(struct zap *zap, const char *address, const struct peer *peer)
{
    if (!throttle_pass(&zap->refusals, LOG_BURST, uv_hrtime()))
        return;
    log_warning("refused a client at %s%s%s", address, peer->key[0] ? " with the public key " : "",
                peer->key);
}

static void answer(struct zap *zap, zmq_msg_t *frames, size_t count)
{
    struct peer peer = {0};
    struct identity identity;
    char address[128], user_id[96] = "";
    snprintf(address, sizeof address, "%.*s", (int)zmq_msg_size(&frames[ADDRESS]),
             (const char *)zmq_msg_data(&frames[ADDRESS]));
    const bool admitted = read_peer(frames, count, address, &peer) &&
                          zap->hooks->identify(zap->hooks->context, &peer, &identity);
    if (admitted)
        snprintf(user_id, sizeof user_id, "%" PRIu64 " %d %u %s", ++zap->serial, peer.kind,
                 peer.uid, peer.key);
    else
        log_refusal(zap, address, &peer);

    struct zsocket *zsocket = &zap->zsocket;
    zsocket_send(zsocket, "1.0", 3, true);
    zsocket_send_frame(zsocket, &frames[REQUEST_ID], true);
    zsocket_send(zsocket, admitted ? "200" : "400", 3, true);
    zsocket_send(zsocket, "", 0, true);
    zsocket_send(zsocket, user_id, strlen(user_id), true);
    zsocket_send(zsocket, "", 0, false);
}

void zap_poll(struct zap *zap)
{
    zmq_msg_t frames[FRAME_COUNT];
    size_t count;
    for (int i = 0;
         i < REQUESTS_PER_POLL && (count = zsocket_receive(&zap->zsocket, frames, FRAME_COUNT));
         i++) {
        if (count > MECHANISM)
            answer(zap, frames, count);
        zsocket_release(frames, FRAME_COUNT, count);
    }
}

uint64_t zap_identify(const zmq_msg_t *frame, struct peer *peer)
{
    const char *user_id = zmq_msg_gets(frame, "User-Id");
    char *rest = NULL;
    const uint64_t serial = user_id ? strtoull(user_id, &rest, 10) : 0;
    if (serial && peer) {
        peer->kind = strtol(rest, &rest, 10);
        peer->uid = (uid_t)strtoul(rest, &rest, 10);
        snprintf(peer->key, sizeof peer->key, "%s", rest + (*rest == ' '));
    }
    return serial;
}
