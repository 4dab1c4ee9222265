/* The library against a scripted daemon, for replies that today's real one never sends. */
#include <pthread.h>
#include <string.h>
#include <zmq.h>

#include "client/include/gemmd.h"
#include "proto/wire/gemmd.pb-c.h"
#include "tests/support/main.h"

static struct {
    void *context, *router;
    char peer[256];
    int peer_bytes;
} mock;

static gemmd *connection;
static gemmd_call *call;
static uint64_t problem_id;
static struct {
    float before, values[2], after;
} d;

static Gemmd__Wire__ClientEnvelope *receive_envelope(void)
{
    uint8_t bytes[1024];
    mock.peer_bytes = zmq_recv(mock.router, mock.peer, sizeof mock.peer, 0);
    const int size = zmq_recv(mock.router, bytes, sizeof bytes, 0);
    Gemmd__Wire__ClientEnvelope *envelope = gemmd__wire__client_envelope__unpack(NULL, size, bytes);
    require(envelope, "expected an envelope");
    return envelope;
}

/* Gives the id of the next request. */
static uint64_t receive_request(void)
{
    Gemmd__Wire__ClientEnvelope *envelope = receive_envelope();
    require(envelope->n_requests == 1, "expected one request");
    const uint64_t id = envelope->requests[0]->id;
    gemmd__wire__client_envelope__free_unpacked(envelope, NULL);
    return id;
}

static void send_frames(const void *envelope, size_t envelope_bytes, size_t payload_bytes)
{
    static const float payload[] = {1, 2, 3};
    zmq_send(mock.router, mock.peer, mock.peer_bytes, ZMQ_SNDMORE);
    zmq_send(mock.router, envelope, envelope_bytes, ZMQ_SNDMORE);
    zmq_send(mock.router, payload, payload_bytes, 0);
}

static void send_result(uint64_t id, Gemmd__Wire__Result *result, uint32_t claimed_bytes,
                        size_t payload_bytes)
{
    Gemmd__Wire__Reply reply = GEMMD__WIRE__REPLY__INIT, *replies = &reply;
    reply.id = id;
    reply.payload_bytes = claimed_bytes;
    reply.body_case = GEMMD__WIRE__REPLY__BODY_RESULT;
    reply.result = result;
    Gemmd__Wire__DaemonEnvelope envelope = GEMMD__WIRE__DAEMON_ENVELOPE__INIT;
    envelope.n_replies = 1;
    envelope.replies = &replies;
    uint8_t bytes[256];
    send_frames(bytes, gemmd__wire__daemon_envelope__pack(&envelope, bytes), payload_bytes);
}

static void *send_welcome(void *unused)
{
    Gemmd__Wire__DeviceInfo device = GEMMD__WIRE__DEVICE_INFO__INIT, *devices = &device;
    Gemmd__Wire__Welcome welcome = GEMMD__WIRE__WELCOME__INIT;
    welcome.version = 1;
    welcome.n_devices = 1;
    welcome.devices = &devices;
    Gemmd__Wire__Result result = GEMMD__WIRE__RESULT__INIT;
    result.welcome = &welcome;
    send_result(receive_request(), &result, 0, 0);
    return unused;
}

/* Leaves a problem with 8 bytes of output pending. */
static void set_up(void)
{
    char endpoint[64];
    size_t size = sizeof endpoint;
    mock.context = zmq_ctx_new();
    mock.router = zmq_socket(mock.context, ZMQ_ROUTER);
    ck_assert_int_eq(zmq_bind(mock.router, "tcp://127.0.0.1:*"), 0);
    zmq_getsockopt(mock.router, ZMQ_LAST_ENDPOINT, endpoint, &size);

    pthread_t greeter;
    gemmd_options options = GEMMD_OPTIONS_INIT;
    options.endpoint = endpoint;
    options.timeout_ms = 600000;
    pthread_create(&greeter, NULL, send_welcome, NULL);
    ck_assert_int_eq(gemmd_connect(&options, &connection), GEMMD_OK);
    pthread_join(greeter, NULL);

    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.d = gemmd_matrix(GEMMD_F32, 1, 2, d.values);
    ck_assert_int_eq(gemmd_matmul(connection, &problem, 1, &call), GEMMD_OK);
    problem_id = receive_request();
}

static void tear_down(void)
{
    ck_assert(d.before == 0 && d.after == 0);
    gemmd_close(connection);
    zmq_close(mock.router);
    zmq_ctx_term(mock.context);
}

static void expect_end(int status, const char *text)
{
    ck_assert_int_eq(gemmd_call_wait(call, -1), status);
    ck_assert_msg(strstr(gemmd_error(), text), "'%s' lacks '%s'", gemmd_error(), text);
}

START_TEST(what_a_later_daemon_adds_is_skipped)
{
    /* A reply with only the unknown field 15, and then the same field in the envelope. */
    send_frames("\x0a\x02\x78\x01\x78\x01", 6, 0);
    Gemmd__Wire__Result result = GEMMD__WIRE__RESULT__INIT;
    send_result(problem_id + 1, &result, 4, 4);
    send_result(problem_id, &result, 8, 8);
    expect_end(GEMMD_OK, "");
    ck_assert(d.values[0] == 1 && d.values[1] == 2);
}
END_TEST

START_TEST(the_end_of_the_output_is_acknowledged_unasked)
{
    Gemmd__Wire__Result result = GEMMD__WIRE__RESULT__INIT;
    send_result(problem_id, &result, 8, 8);
    expect_end(GEMMD_OK, "");
    Gemmd__Wire__ClientEnvelope *envelope = receive_envelope();
    ck_assert(envelope->n_requests == 0 && envelope->received_bytes == 8);
    gemmd__wire__client_envelope__free_unpacked(envelope, NULL);
}
END_TEST

START_TEST(an_unknown_status_is_passed_on)
{
    Gemmd__Wire__Result result = GEMMD__WIRE__RESULT__INIT;
    result.status = 99;
    result.message = "something new";
    send_result(problem_id, &result, 0, 0);
    expect_end(99, "something new");
}
END_TEST

static void *send_set_with_a_new_type(void *unused)
{
    int64_t side = 3;
    Gemmd__Wire__TensorInfo new_type = GEMMD__WIRE__TENSOR_INFO__INIT, old_type = new_type;
    Gemmd__Wire__TensorInfo *tensors[] = {&new_type, &old_type};
    new_type.name = (ProtobufCBinaryData){1, (uint8_t *)"a"};
    old_type.name = (ProtobufCBinaryData){1, (uint8_t *)"b"};
    new_type.type = 99;
    old_type.type = GEMMD__WIRE__TYPE__TYPE_BF16;
    new_type.n_shape = old_type.n_shape = 1;
    new_type.shape = old_type.shape = &side;
    Gemmd__Wire__SetInfo set = GEMMD__WIRE__SET_INFO__INIT, *sets = &set;
    set.n_tensors = 2;
    set.tensors = tensors;
    Gemmd__Wire__Result result = GEMMD__WIRE__RESULT__INIT;
    result.handle = 1;
    result.n_sets = 1;
    result.sets = &sets;
    send_result(receive_request(), &result, 0, 0);
    return unused;
}

START_TEST(a_tensor_of_an_unknown_type_fails_alone)
{
    pthread_t sender;
    gemmd_set set;
    pthread_create(&sender, NULL, send_set_with_a_new_type, NULL);
    ck_assert_int_eq(gemmd_set_open(connection, "model", NULL, &set), GEMMD_OK);
    pthread_join(sender, NULL);

    gemmd_tensor tensor;
    gemmd_view view;
    ck_assert_int_eq(gemmd_set_tensor_at(connection, set, 0, &tensor), GEMMD_UNSUPPORTED);
    ck_assert_int_eq(gemmd_set_tensor(connection, set, "a", &tensor), GEMMD_UNSUPPORTED);
    ck_assert_ptr_nonnull(strstr(gemmd_error(), "the type of the tensor 'a'"));
    ck_assert_int_eq(gemmd_set_tensor_at(connection, set, 1, &tensor), GEMMD_OK);
    ck_assert_int_eq(gemmd_tensor_view(connection, tensor, &view), GEMMD_OK);
    ck_assert(view.type == GEMMD_BF16 && view.cols == 3);
}
END_TEST

static void *send_handle(void *handle)
{
    Gemmd__Wire__Result result = GEMMD__WIRE__RESULT__INIT;
    result.handle = *(uint64_t *)handle;
    send_result(receive_request(), &result, 0, 0);
    return NULL;
}

static gemmd_view new_tensor(gemmd_type type, uint64_t handle)
{
    pthread_t sender;
    gemmd_view view = gemmd_matrix(type, 1, 1, NULL);
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = type;
    pthread_create(&sender, NULL, send_handle, &handle);
    ck_assert_int_eq(gemmd_tensor_create(connection, &array, &view.tensor), GEMMD_OK);
    pthread_join(sender, NULL);
    return view;
}

START_TEST(a_request_that_the_daemon_is_too_old_for_fails_the_writes_of_its_outputs)
{
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    const gemmd_view ids = new_tensor(GEMMD_INT64, 1);
    problem.d = new_tensor(GEMMD_F32, 2);
    ck_assert_int_eq(gemmd_topk(connection, &problem, &ids, 0, NULL), GEMMD_UNSUPPORTED);
    ck_assert_ptr_nonnull(strstr(gemmd_error(), "too old for topk"));
    Gemmd__Wire__ClientEnvelope *envelope = receive_envelope();
    ck_assert_uint_eq(envelope->n_requests, 2);
    for (uint64_t i = 0; i < 2; i++) {
        const Gemmd__Wire__Problem *sent = envelope->requests[i]->problem;
        ck_assert(sent->withdrawn && sent->d->place->handle == 1 + i);
    }
    gemmd__wire__client_envelope__free_unpacked(envelope, NULL);
}
END_TEST

START_TEST(the_end_of_the_session_fails_its_calls_with_the_reason)
{
    Gemmd__Wire__Result result = GEMMD__WIRE__RESULT__INIT;
    result.status = GEMMD__WIRE__STATUS__STATUS_DENIED;
    result.message = "the key was removed";
    send_result(0, &result, 0, 0);
    expect_end(GEMMD_DENIED, "the key was removed");
}
END_TEST

static const struct {
    uint32_t claimed_bytes, payload_bytes;
    const char *text;
} wrong_sizes[] = {{12, 12, "too much output"}, {4, 4, "too little output"}, {8, 4, "shorter"}};

START_TEST(output_of_the_wrong_size_is_no_result)
{
    Gemmd__Wire__Result result = GEMMD__WIRE__RESULT__INIT;
    send_result(problem_id, &result, wrong_sizes[_i].claimed_bytes, wrong_sizes[_i].payload_bytes);
    expect_end(GEMMD_DISCONNECTED, wrong_sizes[_i].text);
}
END_TEST

START_TEST(a_broken_envelope_ends_the_session)
{
    send_frames("\x0a\x7f", 2, 0);
    expect_end(GEMMD_DISCONNECTED, "cannot be read");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("replies");
    TCase *cases = tcase_create("replies");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_test(cases, what_a_later_daemon_adds_is_skipped);
    tcase_add_test(cases, the_end_of_the_output_is_acknowledged_unasked);
    tcase_add_test(cases, an_unknown_status_is_passed_on);
    tcase_add_test(cases, a_tensor_of_an_unknown_type_fails_alone);
    tcase_add_test(cases, a_request_that_the_daemon_is_too_old_for_fails_the_writes_of_its_outputs);
    tcase_add_test(cases, the_end_of_the_session_fails_its_calls_with_the_reason);
    tcase_add_loop_test(cases, output_of_the_wrong_size_is_no_result, 0, 3);
    tcase_add_test(cases, a_broken_envelope_ends_the_session);
    suite_add_tcase(suite, cases);
    return suite;
}
