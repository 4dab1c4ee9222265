#include "tests/support/raw.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

#include "proto/wire/record.h"
#include "tests/support/sample.h"

enum {
    TIMEOUT_MS = 60000
};

/* Takes one packet, which is a doorbell or a memfd. False when the socket has closed. */
static bool take_packet(struct raw *raw, int timeout_ms)
{
    struct pollfd readable = {.fd = raw->socket, .events = POLLIN};
    require(poll(&readable, 1, timeout_ms) == 1, "the daemon is silent on the local channel");
    struct packet packet;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct iovec bytes = {&packet, sizeof packet};
    struct msghdr message = {.msg_iov = &bytes,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    if (recvmsg(raw->socket, &message, MSG_CMSG_CLOEXEC) <= 0)
        return false;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights) {
        if (raw->memfd >= 0)
            close(raw->memfd);
        memcpy(&raw->memfd, CMSG_DATA(rights), sizeof raw->memfd);
    }
    return true;
}

static void forget_memfd(struct raw *raw)
{
    if (raw->memfd >= 0)
        close(raw->memfd);
    raw->memfd = -1;
}

/* Leaves `rings` NULL if the daemon turns the connection away. */
static void connect_local(struct raw *raw, const char *endpoint)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%.100s" LOCAL_SOCKET_SUFFIX,
             endpoint + strlen("ipc://"));
    raw->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    require(connect(raw->socket, (struct sockaddr *)&address, sizeof address) == 0,
            "cannot connect to %s: %s", address.sun_path, strerror(errno));
    if (!take_packet(raw, TIMEOUT_MS))
        return;
    raw->rings = mmap(NULL, sizeof *raw->rings, PROT_READ | PROT_WRITE, MAP_SHARED, raw->memfd, 0);
    require(raw->rings != MAP_FAILED, "cannot map the rings: %s", strerror(errno));
    raw->out.memory = &raw->rings->to_daemon;
    raw->in.memory = &raw->rings->to_client;
}

static void connect_dealer(struct raw *raw, const char *endpoint)
{
    const int timeout_ms = TIMEOUT_MS, linger_ms = 0;
    raw->context = zmq_ctx_new();
    raw->dealer = zmq_socket(raw->context, ZMQ_DEALER);
    zmq_setsockopt(raw->dealer, ZMQ_RCVTIMEO, &timeout_ms, sizeof timeout_ms);
    zmq_setsockopt(raw->dealer, ZMQ_SNDTIMEO, &timeout_ms, sizeof timeout_ms);
    zmq_setsockopt(raw->dealer, ZMQ_LINGER, &linger_ms, sizeof linger_ms);
    require(zmq_connect(raw->dealer, endpoint) == 0, "cannot connect to %s", endpoint);
}

void raw_connect(struct raw *raw, const struct test_daemon *daemon, enum transport transport)
{
    *raw = (struct raw){.socket = -1, .memfd = -1};
    const char *endpoint = connection_options(daemon, transport).endpoint;
    if (transport == TRANSPORT_RINGS)
        connect_local(raw, endpoint);
    else
        connect_dealer(raw, endpoint);
}

static void forget_message(struct raw *raw)
{
    if (raw->envelope)
        gemmd__wire__daemon_envelope__free_unpacked(raw->envelope, NULL);
    free(raw->payload);
    raw->envelope = NULL;
    raw->payload = NULL;
    raw->next_reply = 0;
}

void raw_close(struct raw *raw)
{
    forget_message(raw);
    forget_memfd(raw);
    if (raw->rings)
        munmap(raw->rings, sizeof *raw->rings);
    if (raw->dealer) {
        zmq_close(raw->dealer);
        zmq_ctx_term(raw->context);
    } else {
        close(raw->socket);
    }
}

static bool write_ring(struct raw *raw, const void *data, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        const ssize_t count = ring_write(&raw->out, (const char *)data + done, size_bytes - done);
        require(count >= 0, "the daemon's place in its ring is impossible");
        done += (size_t)count;
        if (ring_commit_write(&raw->out))
            doorbell_ring(raw->socket);
        if (count == 0 && ring_sleep_write(&raw->out) && !take_packet(raw, TIMEOUT_MS))
            return false;
    }
    return true;
}

static bool read_ring(struct raw *raw, void *data, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        const ssize_t count = ring_read(&raw->in, (char *)data + done, size_bytes - done);
        require(count >= 0, "the daemon's place in our ring is impossible");
        done += (size_t)count;
        if (ring_commit_read(&raw->in))
            doorbell_ring(raw->socket);
        if (count == 0 && ring_sleep_read(&raw->in) && !take_packet(raw, TIMEOUT_MS) &&
            !ring_is_readable(&raw->in))
            return false;
    }
    return true;
}

bool raw_send_bytes(struct raw *raw, const void *envelope, size_t envelope_bytes,
                    const void *payload, size_t payload_bytes)
{
    if (!raw->dealer) {
        const struct frame frame = {(uint32_t)envelope_bytes, (uint32_t)payload_bytes};
        return raw->rings && write_ring(raw, &frame, sizeof frame) &&
               write_ring(raw, envelope, envelope_bytes) && write_ring(raw, payload, payload_bytes);
    }
    require(zmq_send(raw->dealer, envelope, envelope_bytes, payload_bytes ? ZMQ_SNDMORE : 0) >= 0 &&
                (!payload_bytes || zmq_send(raw->dealer, payload, payload_bytes, 0) >= 0),
            "cannot send: %s", zmq_strerror(errno));
    return true;
}

static uint8_t *receive_frame(struct raw *raw, uint32_t *size_bytes, bool *more)
{
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    require(zmq_msg_recv(&frame, raw->dealer, 0) >= 0, "no reply: %s", zmq_strerror(errno));
    *size_bytes = (uint32_t)zmq_msg_size(&frame);
    *more = zmq_msg_more(&frame);
    uint8_t *bytes = memcpy(sample_allocate(*size_bytes + 1, 1), zmq_msg_data(&frame), *size_bytes);
    zmq_msg_close(&frame);
    return bytes;
}

static void *new_message(const ProtobufCMessageDescriptor *type)
{
    void *message = sample_allocate(1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

/* The envelope that they stand for. */
static Gemmd__Wire__DaemonEnvelope *unpack_records(const struct record_head *head,
                                                   size_t size_bytes)
{
    const struct record_result *results = (const struct record_result *)(head + 1);
    Gemmd__Wire__DaemonEnvelope *envelope = new_message(&gemmd__wire__daemon_envelope__descriptor);
    envelope->n_replies = (size_bytes - sizeof *head) / sizeof *results;
    envelope->replies = sample_allocate(envelope->n_replies, sizeof(wire_reply *));
    for (size_t i = 0; i < envelope->n_replies; i++) {
        wire_reply *reply = envelope->replies[i] = new_message(&gemmd__wire__reply__descriptor);
        reply->id = results[i].id;
        reply->payload_bytes = (uint32_t)results[i].payload_bytes;
        reply->body_case = GEMMD__WIRE__REPLY__BODY_RESULT;
        reply->result = new_message(&gemmd__wire__result__descriptor);
    }
    return envelope;
}

static bool receive_message(struct raw *raw)
{
    struct frame frame = {0};
    uint8_t *envelope;
    bool whole = true, more;
    forget_message(raw);
    if (raw->dealer) {
        envelope = receive_frame(raw, &frame.envelope_bytes, &more);
        raw->payload = more ? receive_frame(raw, &frame.payload_bytes, &more) : NULL;
    } else {
        if (!raw->rings || !read_ring(raw, &frame, sizeof frame))
            return false;
        envelope = sample_allocate(frame.envelope_bytes + 1, 1);
        raw->payload = sample_allocate(frame.payload_bytes + 1, 1);
        whole = read_ring(raw, envelope, frame.envelope_bytes) &&
                read_ring(raw, raw->payload, frame.payload_bytes);
    }
    const struct incoming incoming = {.envelope = envelope, .envelope_bytes = frame.envelope_bytes};
    if (whole && raw->has_records && record_marks(&incoming))
        raw->envelope = unpack_records((void *)envelope, frame.envelope_bytes);
    else if (whole)
        raw->envelope = gemmd__wire__daemon_envelope__unpack(NULL, frame.envelope_bytes, envelope);
    free(envelope);
    require(raw->envelope || !whole, "the daemon sent a malformed envelope");
    raw->received_bytes += frame.payload_bytes;
    return whole;
}

const wire_reply *raw_reply(struct raw *raw)
{
    while (!raw->envelope || raw->next_reply == raw->envelope->n_replies)
        if (!receive_message(raw))
            return NULL;
    return raw->envelope->replies[raw->next_reply++];
}

uint64_t raw_region(struct raw *raw, uint64_t size_bytes)
{
    Gemmd__Wire__RegionCreate create = GEMMD__WIRE__REGION_CREATE__INIT;
    create.size_bytes = size_bytes;
    forget_memfd(raw);
    const struct outcome outcome = raw_call(raw, raw_request(REGION_CREATE, &create), NULL);
    assert_outcome(outcome, GEMMD_OK, "");
    while (raw->memfd < 0)
        require(take_packet(raw, 0), "the region's memfd did not come");
    return outcome.handle;
}
