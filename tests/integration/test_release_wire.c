/* Replays release 0.1's messages to today's daemon. Replies are read by field number, with no code
 * from today's gemmd.proto, so that a change to it cannot hide. What 0.1's library has compiled in,
 * the layout of the rings and the limits, is held to its numbers. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "proto/base/limits.h"
#include "proto/wire/ring.h"
#include "tests/integration/release-0.1/conversation.h"
#include "tests/support/daemon.h"

enum {
    MESSAGE_BYTES = 1 << 16,
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2
};

struct bytes {
    uint8_t data[MESSAGE_BYTES];
    size_t size;
};

/* A varint has no `start`; for anything else, `number` is the size. An absent field is zero. */
struct field {
    uint64_t number;
    const uint8_t *start;
};

static struct bytes token_field;
static uint64_t handles['Z' + 1];

static void append(struct bytes *bytes, const void *data, size_t size)
{
    require(size <= sizeof bytes->data - bytes->size, "a message is too long");
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

static void append_text(struct bytes *bytes, const char *text)
{
    for (; *text; text += 2) {
        if (*text != '$')
            append(bytes, &(uint8_t){strtoul((char[]){text[0], text[1], 0}, NULL, 16)}, 1);
        for (int shift = 0; *text == '$' && shift < 64; shift += 7)
            append(bytes, &(uint8_t){(handles[(int)text[1]] >> shift & 127) | (shift < 63) << 7},
                   1);
    }
}

static uint64_t read_varint(const uint8_t **at)
{
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        value |= (uint64_t)(**at & 127) << shift;
        if (*(*at)++ < 128)
            return value;
    }
}

/* Takes the next field that has this number off the front of `message`. */
static struct field take_field(struct field *message, uint64_t wanted)
{
    while (message->start && message->number > 0) {
        const uint8_t *at = message->start;
        const uint64_t key = read_varint(&at), type = key & 7;
        struct field field = {type == WIRE_FIXED64 ? 8 : 4, NULL};
        if (type == WIRE_VARINT || type == WIRE_BYTES)
            field.number = read_varint(&at);
        if (type != WIRE_VARINT) {
            field.start = at;
            at += field.number;
        }
        require((uint64_t)(at - message->start) <= message->number, "a field runs past its end");
        *message = (struct field){message->number - (uint64_t)(at - message->start), at};
        if (key >> 3 == wanted)
            return field;
    }
    return (struct field){0};
}

/* Follows numbers joined by dots. */
static struct field find(struct field message, const char *path)
{
    char *rest;
    const struct field field = take_field(&message, strtoul(path, &rest, 10));
    return *rest == '.' ? find(field, rest + 1) : field;
}

static bool matches(struct field field, const char *value, size_t length)
{
    if (*value == '$' && value[1] == 'K' && field.start) {
        append(&token_field, (uint8_t[]){1 << 3 | WIRE_BYTES, (uint8_t)field.number}, 2);
        append(&token_field, field.start, field.number);
    } else if (*value == '$') {
        handles[(int)value[1]] = field.number;
    }
    if (*value == '$' || *value == '*')
        return field.number != 0;
    if (field.start)
        return field.number == length && memcmp(field.start, value, length) == 0;
    return *value >= '0' && *value <= '9' && field.number == strtoull(value, NULL, 10);
}

static void check_reply(const struct exchange *exchange, struct field reply)
{
    const struct field message = find(reply, "3.2");
    require(find(reply, (char[]){*exchange->reply, 0}).start, "%s: another kind of reply: %.*s",
            exchange->what, (int)message.number, (const char *)message.start);
    for (const char *term = exchange->reply; *term; term += strspn(term, " ")) {
        const char *value = strchr(term, '=') + 1;
        const size_t length = strcspn(value, " ");
        require(matches(find(reply, term), value, length), "%s: not %.*s: %.*s", exchange->what,
                (int)(value + length - term), term, (int)message.number,
                (const char *)message.start);
        term = value + length;
    }
}

/* Adds a frame to `bytes`, and says whether another follows. */
static bool receive_frame(void *socket, struct bytes *bytes)
{
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    ck_assert_int_ge(zmq_msg_recv(&frame, socket, 0), 0);
    append(bytes, zmq_msg_data(&frame), zmq_msg_size(&frame));
    const bool more = zmq_msg_more(&frame);
    zmq_msg_close(&frame);
    return more;
}

/* Gives the next Result or Credit, with the output that came up to it. */
static struct field receive_reply(void *socket, struct bytes *envelope, struct bytes *output)
{
    for (;;) {
        envelope->size = 0;
        if (receive_frame(socket, envelope))
            receive_frame(socket, output);
        struct field replies = {envelope->size, envelope->data};
        for (struct field reply; (reply = take_field(&replies, 1)).start;)
            if (find(reply, "3").start || find(reply, "5").start)
                return reply;
    }
}

static void replay(void *socket, const struct exchange *exchange)
{
    static struct bytes envelope, payload, output, expected;
    envelope = token_field;
    payload.size = output.size = expected.size = 0;
    append_text(&envelope, exchange->envelope);
    append_text(&payload, exchange->payload);
    append_text(&expected, exchange->output);
    const uint64_t id = find((struct field){envelope.size, envelope.data}, "3.1").number;
    zmq_send(socket, envelope.data, envelope.size, payload.size ? ZMQ_SNDMORE : 0);
    if (payload.size)
        zmq_send(socket, payload.data, payload.size, 0);

    const struct field reply = receive_reply(socket, &envelope, &output);
    check_reply(exchange, reply);
    require(find(reply, "1").number == id, "%s: the reply is to another request", exchange->what);
    require(output.size == expected.size && memcmp(output.data, expected.data, output.size) == 0,
            "%s: the output is wrong", exchange->what);
}

START_TEST(the_recorded_session_gets_the_same_answers)
{
    void *context = zmq_ctx_new(), *socket = zmq_socket(context, ZMQ_DEALER);
    ck_assert_int_eq(zmq_connect(socket, shared_daemon.tcp), 0);
    for (size_t i = 0; i < sizeof conversation / sizeof *conversation; i++)
        replay(socket, &conversation[i]);
    zmq_close(socket);
    zmq_ctx_term(context);
}
END_TEST

START_TEST(the_local_channel_keeps_its_layout)
{
    ck_assert_str_eq(LOCAL_SOCKET_SUFFIX, ".local");
    ck_assert_uint_eq(sizeof(struct packet), 8);
    ck_assert_uint_eq(sizeof(struct frame), 8);
    ck_assert_uint_eq(offsetof(struct frame, payload_bytes), 4);
    ck_assert_uint_eq(offsetof(struct ring_pair, to_daemon.written), 0);
    ck_assert_uint_eq(offsetof(struct ring_pair, to_daemon.read), 128);
    ck_assert_uint_eq(offsetof(struct ring_pair, to_daemon.reader_asleep), 256);
    ck_assert_uint_eq(offsetof(struct ring_pair, to_daemon.writer_asleep), 260);
    ck_assert_uint_eq(offsetof(struct ring_pair, to_daemon.bytes), 384);
    ck_assert_uint_eq(offsetof(struct ring_pair, to_client), 384 + 65536);
}
END_TEST

/* The last two cannot grow either: 0.1's library refuses a reply that is past them. */
START_TEST(no_limit_shrinks)
{
    ck_assert_int_ge(LIMIT_ENVELOPE_BYTES, 2 << 20);
    ck_assert_int_ge(LIMIT_MESSAGE_REQUESTS, 256);
    ck_assert_int_ge(LIMIT_OPEN_REQUESTS, 512);
    ck_assert_int_ge(LIMIT_OPEN_ENVELOPE_BYTES, 4 << 20);
    ck_assert_int_ge(LIMIT_EAGER_BYTES, 256 << 10);
    ck_assert_int_ge(LIMIT_EAGER_WINDOW_BYTES, 2 << 20);
    ck_assert_int_ge(LIMIT_PAYLOAD_BYTES, 1 << 20);
    ck_assert_int_eq(LIMIT_OUTPUT_WINDOW_BYTES, 8 << 20);
    ck_assert_int_eq(LIMIT_REPLY_ENVELOPE_BYTES, 16 << 20);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("the messages of release 0.1");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_test(cases, the_recorded_session_gets_the_same_answers);
    tcase_add_test(cases, the_local_channel_keeps_its_layout);
    tcase_add_test(cases, no_limit_shrinks);
    return suite;
}
