/* The raw client's requests, above its transports. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/wire/features.h"
#include "proto/wire/record.h"
#include "tests/support/raw.h"
#include "tests/support/sample.h"

/* The members of the body's union are all pointers to messages. */
wire_request raw_request_of(Gemmd__Wire__Request__BodyCase kind, ProtobufCMessage *body)
{
    wire_request request = GEMMD__WIRE__REQUEST__INIT;
    request.body_case = kind;
    request.ping = (Gemmd__Wire__Ping *)body;
    return request;
}

bool raw_send(struct raw *raw, wire_request *requests, size_t count, const void *payload)
{
    Gemmd__Wire__ClientEnvelope envelope = GEMMD__WIRE__CLIENT_ENVELOPE__INIT;
    envelope.token = (ProtobufCBinaryData){raw->token_bytes, raw->token};
    envelope.received_bytes = raw->received_bytes;
    envelope.n_requests = count;
    envelope.requests = sample_allocate(count + 1, sizeof(wire_request *));
    uint32_t payload_bytes = 0;
    bool is_records = raw->has_records;
    for (size_t i = 0; i < count; i++) {
        if (requests[i].id == 0)
            requests[i].id = ++raw->last_id;
        envelope.requests[i] = &requests[i];
        payload_bytes += requests[i].payload_bytes;
        is_records &= record_fits(&requests[i]);
    }
    uint8_t *bytes =
        is_records
            ? sample_allocate(count + 1, sizeof(struct record_problem) +
                                             OPERAND_COUNT * sizeof(struct record_view))
            : sample_allocate(gemmd__wire__client_envelope__get_packed_size(&envelope) + 1, 1);
    const size_t size_bytes =
        is_records ? record_pack(envelope.requests, count, raw->received_bytes, bytes)
                   : gemmd__wire__client_envelope__pack(&envelope, bytes);
    const bool sent = raw_send_bytes(raw, bytes, size_bytes, payload, payload_bytes);
    free(bytes);
    free(envelope.requests);
    return sent;
}

struct outcome raw_outcome(struct raw *raw)
{
    for (const wire_reply *reply; (reply = raw_reply(raw));) {
        if (reply->body_case != GEMMD__WIRE__REPLY__BODY_RESULT)
            continue;
        const Gemmd__Wire__Result *result = reply->result;
        struct outcome outcome = {reply->id, (gemmd_status)result->status, result->handle, ""};
        snprintf(outcome.message, sizeof outcome.message, "%s", result->message);
        if (result->welcome) {
            require(result->welcome->token.len == TOKEN_BYTES, "the token has the wrong size");
            memcpy(raw->token, result->welcome->token.data, TOKEN_BYTES);
            raw->token_bytes = TOKEN_BYTES;
            raw->has_records = features_have(result->welcome->features, result->welcome->n_features,
                                             RECORD_FEATURE);
        }
        return outcome;
    }
    return (struct outcome){.status = GEMMD_DISCONNECTED};
}

struct outcome raw_call(struct raw *raw, wire_request request, const void *payload)
{
    request.id = 0;
    raw_send(raw, &request, 1, payload);
    return raw_outcome(raw);
}

void assert_outcome_at(const char *file, int line, struct outcome outcome, gemmd_status status,
                       const char *text)
{
    require(status == GEMMD_OK || *text, "%s:%d: say which failure is expected", file, line);
    require(outcome.status == status && strstr(outcome.message, text),
            "%s:%d: expected %s \"%s\", got %s \"%s\" for id %d", file, line,
            gemmd_status_name(status), text, gemmd_status_name(outcome.status), outcome.message,
            (int)outcome.id);
}

struct outcome raw_greet(struct raw *raw)
{
    Gemmd__Wire__Hello hello = GEMMD__WIRE__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.features = (char *[]){RECORD_FEATURE};
    hello.n_features = raw->has_records;
    return raw_call(raw, raw_request(HELLO, &hello), NULL);
}

void raw_open(struct raw *raw, const struct test_daemon *daemon, enum transport transport)
{
    raw_connect(raw, daemon, transport);
    assert_outcome(raw_greet(raw), GEMMD_OK, "");
}

void raw_open_with_records(struct raw *raw, const struct test_daemon *daemon)
{
    raw_connect(raw, daemon, TRANSPORT_RINGS);
    raw->has_records = true;
    assert_outcome(raw_greet(raw), GEMMD_OK, "");
    require(raw->has_records, "the daemon does not agree to records");
}

struct outcome raw_ping(struct raw *raw)
{
    Gemmd__Wire__Ping ping = GEMMD__WIRE__PING__INIT;
    return raw_call(raw, raw_request(PING, &ping), NULL);
}

uint64_t raw_tensor(struct raw *raw, int64_t elements)
{
    Gemmd__Wire__TensorCreate create = GEMMD__WIRE__TENSOR_CREATE__INIT;
    create.type = GEMMD__WIRE__TYPE__TYPE_F32;
    create.n_shape = 1;
    create.shape = &elements;
    const struct outcome outcome = raw_call(raw, raw_request(TENSOR_CREATE, &create), NULL);
    assert_outcome(outcome, GEMMD_OK, "");
    return outcome.handle;
}

Gemmd__Wire__Place raw_place(uint64_t handle, uint64_t offset_bytes)
{
    Gemmd__Wire__Place place = GEMMD__WIRE__PLACE__INIT;
    place.offset_bytes = offset_bytes;
    place.base_case = handle ? GEMMD__WIRE__PLACE__BASE_HANDLE : GEMMD__WIRE__PLACE__BASE_STREAM;
    if (handle)
        place.handle = handle;
    else
        place.stream = true;
    return place;
}

wire_request raw_read(uint64_t handle, uint64_t offset_bytes, uint64_t size_bytes)
{
    static Gemmd__Wire__Place tensor, stream;
    static Gemmd__Wire__TensorRead read = GEMMD__WIRE__TENSOR_READ__INIT;
    tensor = raw_place(handle, offset_bytes);
    stream = raw_place(0, 0);
    read.tensor = &tensor;
    read.to = &stream;
    read.size_bytes = size_bytes;
    return raw_request(TENSOR_READ, &read);
}

static Gemmd__Wire__View view_in_rows(int64_t rows, int64_t cols, Gemmd__Wire__Place *place)
{
    Gemmd__Wire__View view = GEMMD__WIRE__VIEW__INIT;
    view.type = GEMMD__WIRE__TYPE__TYPE_F32;
    view.rows = rows;
    view.cols = view.row_stride = cols;
    view.col_stride = 1;
    view.place = place;
    return view;
}

void raw_product_init(struct raw_product *product, int64_t m, int64_t n, int64_t k, uint64_t inputs,
                      uint64_t output)
{
    product->a_place = product->b_place = product->sizes_place = raw_place(inputs, 0);
    product->d_place = raw_place(output, 0);
    product->a = view_in_rows(m, k, &product->a_place);
    product->b = view_in_rows(k, n, &product->b_place);
    product->d = view_in_rows(m, n, &product->d_place);
    gemmd__wire__problem__init(&product->problem);
    product->problem.a = &product->a;
    product->problem.b = &product->b;
    product->problem.d = &product->d;
    product->request = raw_request(PROBLEM, &product->problem);
}

void raw_product_cut(struct raw_product *product, int64_t groups)
{
    product->sizes = view_in_rows(1, groups, &product->sizes_place);
    product->sizes.type = GEMMD__WIRE__TYPE__TYPE_INT32;
    product->b.groups = groups;
    product->problem.sizes = &product->sizes;
    product->problem.ragged = GEMMD__WIRE__RAGGED__RAGGED_M;
}
