/* A client that speaks the protocol itself, so that it can say what the library never would. What
 * goes wrong fails the test, except where a function gives it as a result. */
#ifndef TESTS_SUPPORT_RAW_H
#define TESTS_SUPPORT_RAW_H

#include "proto/base/limits.h"
#include "proto/wire/gemmd.pb-c.h"
#include "proto/wire/ring.h"
#include "tests/support/connection.h"

typedef Gemmd__Wire__Request wire_request;
typedef Gemmd__Wire__Reply wire_reply;

struct raw {
    void *context, *dealer; /* Over ZeroMQ. */
    int socket;             /* The rest, over the local channel. */
    int memfd;              /* The latest to come, or -1. */
    struct ring_pair *rings;
    struct ring out, in;
    bool has_records; /* Set before the greeting, it asks for them; afterwards, they are agreed. */

    uint8_t token[TOKEN_BYTES];
    size_t token_bytes;
    uint64_t last_id;
    uint64_t received_bytes; /* Of payload; acknowledged with each later envelope. */
    uint8_t *payload;        /* That of the latest message. */
    Gemmd__Wire__DaemonEnvelope *envelope;
    size_t next_reply;
};

/* How a request ended; or the session, with id 0. A local channel that closes without a word is
 * GEMMD_DISCONNECTED. */
struct outcome {
    uint64_t id;
    gemmd_status status;
    uint64_t handle;
    char message[400];
};

/* raw_open is the first two, and expects a welcome. */
void raw_connect(struct raw *raw, const struct test_daemon *daemon, enum transport transport);
struct outcome raw_greet(struct raw *raw);
void raw_open(struct raw *raw, const struct test_daemon *daemon, enum transport transport);

/* Over the local channel, where raw_send then sends records if all its requests fit them. */
void raw_open_with_records(struct raw *raw, const struct test_daemon *daemon);

/* Leaves with no goodbye, as a client that dies does. */
void raw_close(struct raw *raw);

/* These give false once the daemon has closed the local channel. raw_send gives the next id to each
 * request that has none, and sends as much payload as the requests claim. */
bool raw_send_bytes(struct raw *raw, const void *envelope, size_t envelope_bytes,
                    const void *payload, size_t payload_bytes);
bool raw_send(struct raw *raw, wire_request *requests, size_t count, const void *payload);

/* The next reply, valid until the one after; NULL once the local channel has closed. */
const wire_reply *raw_reply(struct raw *raw);

/* Skips to the next Result. raw_call first sends one request, with a new id. */
struct outcome raw_outcome(struct raw *raw);
struct outcome raw_call(struct raw *raw, wire_request request, const void *payload);

/* Expects a status, and a message that holds `text`, which only a success may leave empty. */
#define assert_outcome(outcome, status, text)                                                      \
    assert_outcome_at(__FILE__, __LINE__, outcome, status, text)
void assert_outcome_at(const char *file, int line, struct outcome outcome, gemmd_status status,
                       const char *text);

/* A request with that body, such as raw_request(PING, &ping). */
#define raw_request(BODY, message)                                                                 \
    raw_request_of(GEMMD__WIRE__REQUEST__BODY_##BODY, &(message)->base)
wire_request raw_request_of(Gemmd__Wire__Request__BodyCase kind, ProtobufCMessage *body);

struct outcome raw_ping(struct raw *raw);

/* Each gives a handle. The tensor is a vector of f32 zeros, and the region's memfd is raw->memfd.
 */
uint64_t raw_tensor(struct raw *raw, int64_t elements);
uint64_t raw_region(struct raw *raw, uint64_t size_bytes);

/* A handle of 0 stands for the request's stream. */
Gemmd__Wire__Place raw_place(uint64_t handle, uint64_t offset_bytes);

/* Reads a range of a tensor into the stream. The request is valid until the next such call. */
wire_request raw_read(uint64_t handle, uint64_t offset_bytes, uint64_t size_bytes);

/* An f32 product in rows. It points into itself, so it must not be moved. */
struct raw_product {
    wire_request request;
    Gemmd__Wire__Problem problem;
    Gemmd__Wire__View a, b, d, sizes;
    Gemmd__Wire__Place a_place, b_place, d_place, sizes_place;
};

/* A and B both start `inputs`, and D starts `output`. */
void raw_product_init(struct raw_product *product, int64_t m, int64_t n, int64_t k, uint64_t inputs,
                      uint64_t output);

/* Makes it ragged in m, with B for every group, and int32 sizes that start `inputs` as well. */
void raw_product_cut(struct raw_product *product, int64_t groups);

#endif
