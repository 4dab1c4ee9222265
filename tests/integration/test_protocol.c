/* Messages that the library would never send, over each transport. */
#include <string.h>

#include "tests/support/placement.h"
#include "tests/support/raw.h"

static struct raw raw;
static struct raw_product product;

/* A valid product on two tensors, for a test to spoil. */
static void open_with_product(enum transport transport)
{
    raw_open(&raw, &shared_daemon, transport);
    const uint64_t inputs = raw_tensor(&raw, 64), output = raw_tensor(&raw, 64);
    raw_product_init(&product, 4, 4, 4, inputs, output);
}

static struct outcome multiply(void)
{
    return raw_call(&raw, product.request, NULL);
}

/* Also shows that the next request works. */
#define assert_refused_with(member, value, status, text)                                           \
    do {                                                                                           \
        const struct raw_product valid = product;                                                  \
        product.member = (value);                                                                  \
        assert_outcome(multiply(), status, text);                                                  \
        product = valid;                                                                           \
        assert_outcome(multiply(), GEMMD_OK, "");                                                  \
    } while (0)

static void add_unknown_field(ProtobufCMessage *message)
{
    static uint8_t value = 1;
    static ProtobufCMessageUnknownField field = {1000, PROTOBUF_C_WIRE_TYPE_VARINT, 1, &value};
    message->n_unknown_fields = 1;
    message->unknown_fields = &field;
}

START_TEST(an_unknown_field_is_refused_at_any_depth)
{
    open_with_product(_i);
    ProtobufCMessage *const parts[] = {&product.request.base, &product.problem.base,
                                       &product.a.base, &product.d.base, &product.b_place.base};
    for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++) {
        add_unknown_field(parts[i]);
        assert_outcome(multiply(), GEMMD_UNSUPPORTED, "1000");
        parts[i]->n_unknown_fields = 0;
        assert_outcome(multiply(), GEMMD_OK, "");
    }
    Gemmd__Wire__SetList list = GEMMD__WIRE__SET_LIST__INIT;
    add_unknown_field(&list.base);
    assert_outcome(raw_call(&raw, raw_request(SET_LIST, &list), NULL), GEMMD_UNSUPPORTED, "1000");
    raw_close(&raw);
}
END_TEST

START_TEST(an_unknown_or_misplaced_request_is_refused)
{
    open_with_product(_i);
    wire_request request = GEMMD__WIRE__REQUEST__INIT;
    add_unknown_field(&request.base);
    assert_outcome(raw_call(&raw, request, NULL), GEMMD_UNSUPPORTED, "field 1000");
    assert_outcome(raw_greet(&raw), GEMMD_INVALID, "second Hello");
    assert_outcome(multiply(), GEMMD_OK, "");
    raw_close(&raw);
}
END_TEST

START_TEST(an_unknown_enum_value_is_refused)
{
    open_with_product(_i);
    static const int values[] = {999, -1, INT32_MAX, ELEMENT_COUNT};
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        assert_refused_with(a.type, values[i], GEMMD_UNSUPPORTED, "A has the unknown type");
        assert_refused_with(d.type, values[i], GEMMD_UNSUPPORTED, "D has the unknown type");
        assert_refused_with(problem.activation, values[i], GEMMD_UNSUPPORTED, "activation");
        assert_refused_with(problem.ragged, values[i], GEMMD_UNSUPPORTED, "ragged");
        assert_refused_with(request.priority, values[i], GEMMD_UNSUPPORTED, "priority");
    }
    raw_close(&raw);
}
END_TEST

/* Appends `message` as the field with this one-byte tag, or else bare. */
static uint8_t *append_message(uint8_t *end, uint8_t tag, const ProtobufCMessage *message)
{
    const size_t size_bytes = protobuf_c_message_pack(message, end + (tag ? 3 : 0));
    if (tag)
        end = mempcpy(end, (uint8_t[]){tag, 0x80 | (size_bytes & 0x7f), size_bytes >> 7}, 3);
    return end + size_bytes;
}

/* A is [2, 3], so that the product is 13; the second part of the problem halves it. */
START_TEST(a_problem_sent_in_two_parts_is_merged)
{
    static const float input[] = {2, 3};
    Gemmd__Wire__Problem rest = GEMMD__WIRE__PROBLEM__INIT;
    raw_open(&raw, &shared_daemon, _i);
    raw_product_init(&product, 1, 1, 2, 0, 0);
    product.request.id = ++raw.last_id;
    product.request.input_bytes = product.request.payload_bytes = sizeof input;
    rest.optional_alpha_case = GEMMD__WIRE__PROBLEM__OPTIONAL_ALPHA_ALPHA;
    rest.alpha = 0.5;

    uint8_t envelope[512] = {0x0a, TOKEN_BYTES};
    uint8_t *head = mempcpy(envelope + 2, raw.token, TOKEN_BYTES), *request = head + 3;
    uint8_t *end =
        append_message(append_message(request, 0, &product.request.base), 0x32, &rest.base);
    memcpy(head, (uint8_t[]){0x1a, 0x80 | ((end - request) & 0x7f), (end - request) >> 7}, 3);
    raw_send_bytes(&raw, envelope, end - envelope, input, sizeof input);
    assert_outcome(raw_outcome(&raw), GEMMD_OK, "");
    ck_assert_mem_eq(raw.payload, &(float){6.5f}, sizeof(float));
    raw_close(&raw);
}
END_TEST

START_TEST(a_feature_that_c_would_cut_or_that_is_no_utf8_gets_no_session)
{
    char hello[] = "\x1a\x0b\x08\x01\x82\x01\x06\x08\x01\x12\x02x?";
    hello[sizeof hello - 2] = _i ? '\xff' : '\0';
    raw_connect(&raw, &shared_daemon, TRANSPORT_RINGS);
    raw_send_bytes(&raw, hello, sizeof hello - 1, NULL, 0);
    assert_outcome(raw_outcome(&raw), GEMMD_INVALID, "UTF-8");
    raw_close(&raw);
}
END_TEST

START_TEST(a_later_version_gets_no_session)
{
    Gemmd__Wire__Hello hello = GEMMD__WIRE__HELLO__INIT;
    hello.version = PROTOCOL_VERSION + 1;
    raw_connect(&raw, &shared_daemon, _i);
    assert_outcome(raw_call(&raw, raw_request(HELLO, &hello), NULL), GEMMD_UNSUPPORTED, "version");
    ck_assert_uint_eq(raw.token_bytes, 0);
    raw_close(&raw);
}
END_TEST

START_TEST(a_view_that_wraps_or_strays_is_refused)
{
    open_with_product(_i);
    static const uint64_t offsets[] = {2,
                                       49 * sizeof(float),
                                       UINT64_MAX - 3,
                                       UINT64_MAX - 63,
                                       UINT64_C(1) << 63,
                                       INT64_MAX - 3,
                                       UINT64_C(1) << 32};
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        assert_refused_with(a_place.offset_bytes, offsets[i], GEMMD_INVALID, " byte ");
        assert_refused_with(d_place.offset_bytes, offsets[i], GEMMD_INVALID, " byte ");
    }
    /* Times three rows and four bytes, some of these come to a small number again. */
    static const int64_t strides[] = {-4,        21,        INT64_C(1) << 30,  INT64_C(1) << 62,
                                      INT64_MAX, INT64_MIN, 0x5555555555555556};
    for (size_t i = 0; i < sizeof strides / sizeof *strides; i++) {
        assert_refused_with(b.row_stride, strides[i], GEMMD_INVALID, "B ");
        assert_refused_with(d.row_stride, strides[i], GEMMD_INVALID, "D ");
    }
    static const int64_t counts[] = {-1, INT64_C(1) << 31, (INT64_C(1) << 32) + 4, INT64_MIN};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        assert_refused_with(a.rows, counts[i], GEMMD_INVALID, "dimension");
        assert_refused_with(b.groups, counts[i], GEMMD_INVALID, "groups");
    }
    assert_refused_with(a_place.member, 1, GEMMD_INVALID, "member");
    assert_refused_with(a.place, NULL, GEMMD_INVALID, "A has no data");
    assert_refused_with(problem.d, NULL, GEMMD_INVALID, "no D");
    raw_close(&raw);
}
END_TEST

START_TEST(a_range_that_wraps_or_strays_is_refused)
{
    raw_open(&raw, &shared_daemon, _i);
    const uint64_t tensor = raw_tensor(&raw, 64);
    static const uint64_t ranges[][2] = {
        {0, 260}, {256, 4}, {UINT64_MAX - 3, 8}, {8, UINT64_MAX - 3}, {1ull << 63, 1ull << 63}};
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        assert_outcome(raw_call(&raw, raw_read(tensor, ranges[i][0], ranges[i][1]), NULL),
                       GEMMD_INVALID, "bytes");
    ck_assert_uint_eq(raw.received_bytes, 0);
    assert_outcome(raw_call(&raw, raw_read(tensor, 252, 4), NULL), GEMMD_OK, "");
    raw_close(&raw);
}
END_TEST

static struct outcome close_handle(struct raw *holder, uint64_t handle)
{
    Gemmd__Wire__Close body = GEMMD__WIRE__CLOSE__INIT;
    body.handle = handle;
    return raw_call(holder, raw_request(CLOSE, &body), NULL);
}

START_TEST(a_handle_means_nothing_in_another_session_or_once_closed)
{
    open_with_product(_i);
    const uint64_t handle = product.a_place.handle;
    struct raw stranger;
    raw_open(&stranger, &shared_daemon, _i);
    ck_assert_int_gt(raw_call(&stranger, product.request, NULL).status, GEMMD_OK);
    ck_assert_int_gt(raw_call(&stranger, raw_read(handle, 0, 4), NULL).status, GEMMD_OK);
    ck_assert_int_gt(close_handle(&stranger, handle).status, GEMMD_OK);
    ck_assert_uint_eq(stranger.received_bytes, 0);
    raw_close(&stranger);
    assert_outcome(multiply(), GEMMD_OK, "");

    assert_outcome(close_handle(&raw, handle), GEMMD_OK, "");
    raw_tensor(&raw, 64); /* It may take the other's place in a table. */
    ck_assert_int_gt(multiply().status, GEMMD_OK);
    ck_assert_int_gt(close_handle(&raw, handle).status, GEMMD_OK);
    assert_outcome(raw_ping(&raw), GEMMD_OK, "");
    raw_close(&raw);
}
END_TEST

/* The thief has a session of its own in the first round, and none in the second. */
START_TEST(a_token_is_no_use_on_another_connection)
{
    open_with_product(_i / TRANSPORT_COUNT);
    for (int round = 0; round < 2; round++) {
        struct raw thief;
        (round == 0 ? raw_open : raw_connect)(&thief, &shared_daemon, _i % TRANSPORT_COUNT);
        memcpy(thief.token, raw.token, TOKEN_BYTES);
        thief.token_bytes = TOKEN_BYTES;
        thief.last_id = raw.last_id;
        ck_assert_int_gt(raw_call(&thief, raw_read(product.a_place.handle, 0, 4), NULL).status,
                         GEMMD_OK);
        ck_assert_uint_eq(thief.received_bytes, 0);
        raw_close(&thief);
        assert_outcome(multiply(), GEMMD_OK, "");
    }
    raw_close(&raw);
}
END_TEST

enum breach {
    NOT_PROTOBUF,
    REPEATED_ID,
    PAYLOAD_MISSING,
    CHUNK_PAST_ITS_STREAM,
    BREACH_COUNT
};

static void commit(enum breach breach)
{
    static const char bytes[64] = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff";
    Gemmd__Wire__Chunk chunk = GEMMD__WIRE__CHUNK__INIT;
    wire_request requests[] = {product.request, raw_request(CHUNK, &chunk)};
    switch (breach) {
    case NOT_PROTOBUF:
        raw_send_bytes(&raw, bytes, sizeof bytes, NULL, 0);
        break;
    case REPEATED_ID:
        requests[0].id = raw.last_id;
        raw_send(&raw, requests, 1, NULL);
        break;
    case PAYLOAD_MISSING:
        /* Sizes whose sum wraps to 0. */
        requests[0].payload_bytes = requests[1].payload_bytes = UINT32_C(1) << 31;
        requests[0].input_bytes = requests[0].payload_bytes;
        requests[1].id = raw.last_id + 1;
        raw_send(&raw, requests, 2, NULL);
        break;
    default:
        product.a_place = raw_place(0, 0);
        requests[0].input_bytes = sizeof bytes;
        requests[1].id = raw.last_id + 1;
        requests[1].payload_bytes = 2 * sizeof bytes;
        raw_send(&raw, requests, 2, (char[2 * sizeof bytes]){0});
    }
}

START_TEST(a_breach_of_the_protocol_ends_only_that_session)
{
    gemmd *other = connection_open(&shared_daemon, _i % TRANSPORT_COUNT);
    open_with_product(_i % TRANSPORT_COUNT);
    commit(_i / TRANSPORT_COUNT);
    const struct outcome outcome = raw_outcome(&raw);
    ck_assert_msg(outcome.id == 0 && outcome.status > GEMMD_OK && outcome.message[0],
                  "request %d ended with %d, \"%s\"", (int)outcome.id, outcome.status,
                  outcome.message);
    const struct recipe recipe = recipe_plain(ELEMENT_F32, 3, 4, 5);
    recipe_run(other, &recipe);
    raw_close(&raw);
    gemmd_close(other);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("protocol");
    TCase *cases = shared_daemon_cases(suite, NULL);
    const int all = TRANSPORT_COUNT;
    tcase_add_loop_test(cases, an_unknown_field_is_refused_at_any_depth, 0, all);
    tcase_add_loop_test(cases, an_unknown_or_misplaced_request_is_refused, 0, all);
    tcase_add_loop_test(cases, an_unknown_enum_value_is_refused, 0, all);
    tcase_add_loop_test(cases, a_problem_sent_in_two_parts_is_merged, 0, all);
    tcase_add_loop_test(cases, a_feature_that_c_would_cut_or_that_is_no_utf8_gets_no_session, 0, 2);
    tcase_add_loop_test(cases, a_later_version_gets_no_session, 0, all);
    tcase_add_loop_test(cases, a_view_that_wraps_or_strays_is_refused, 0, all);
    tcase_add_loop_test(cases, a_range_that_wraps_or_strays_is_refused, 0, all);
    tcase_add_loop_test(cases, a_handle_means_nothing_in_another_session_or_once_closed, 0, all);
    tcase_add_loop_test(cases, a_token_is_no_use_on_another_connection, 0, all * all);
    tcase_add_loop_test(cases, a_breach_of_the_protocol_ends_only_that_session, 0,
                        all * BREACH_COUNT);
    return suite;
}
