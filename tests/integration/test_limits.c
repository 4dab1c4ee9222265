/* Input just past each limit of proto/base/limits.h, sent to a daemon whose memory is capped. A
 * refusal must be quick: that is measured in the daemon's CPU time, which a loaded host does not
 * stretch.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/footprint.h"
#include "tests/support/raw.h"
#include "tests/support/sample.h"

enum {
    CAP_BYTES = 256 << 20 /* Above what it holds at the start. */
};

static const double QUICK_SECONDS = 1;

static struct test_daemon capped;
static gemmd *observer;
static struct raw raw;
static double start_seconds;
static char filler[LIMIT_ENVELOPE_BYTES + 1024];

static void start_clock(void)
{
    start_seconds = footprint_cpu_seconds(&capped);
}

static void cap_growth(rlim_t growth_bytes)
{
    const rlim_t cap = (rlim_t)footprint_status_bytes(&capped, "VmData") + growth_bytes;
    ck_assert_int_eq(prlimit(capped.pid, RLIMIT_DATA, &(struct rlimit){cap, cap}, NULL), 0);
}

static void start_capped(void)
{
    /* Each of OpenBLAS's own threads maps 128 MiB when it first runs, which may be after the cap.
     */
    setenv("OPENBLAS_NUM_THREADS", "1", true);
    daemon_start(&capped, &(struct daemon_options){.device = "cpu"});
    observer = connection_open(&capped, TRANSPORT_RINGS);
    cap_growth(CAP_BYTES);
    memset(filler, 'a', sizeof filler);
    start_clock();
}

static void stop_capped(void)
{
    ck_assert_double_lt(footprint_cpu_seconds(&capped) - start_seconds, QUICK_SECONDS);
    assert_ok(gemmd_ping(observer, NULL));
    gemmd_close(observer);
    raw_close(&raw);
    daemon_stop(&capped);
}

static const char *decimal(int64_t number)
{
    static char text[24];
    snprintf(text, sizeof text, "%lld", (long long)number);
    return text;
}

/* ---- Limits on a request, which fails alone. Its message gives the limit. */

static struct outcome create_tensor(size_t rank, int64_t side)
{
    int64_t shape[LIMIT_RANK + 1];
    for (size_t axis = 0; axis < rank; axis++)
        shape[axis] = side;
    Gemmd__Wire__TensorCreate create = GEMMD__WIRE__TENSOR_CREATE__INIT;
    create.type = GEMMD__WIRE__TYPE__TYPE_INT8;
    create.n_shape = rank;
    create.shape = shape;
    return raw_call(&raw, raw_request(TENSOR_CREATE, &create), NULL);
}

START_TEST(rank_and_span_are_limited)
{
    raw_open(&raw, &capped, _i);
    assert_outcome(create_tensor(LIMIT_RANK + 1, 1), GEMMD_INVALID, decimal(LIMIT_RANK));
    assert_outcome(create_tensor(2, (1 << 24) + 1), GEMMD_INVALID, "2^48");
    assert_outcome(create_tensor(4, 1 << 16), GEMMD_INVALID, "2^48"); /* 2^64 wraps to 0. */
    assert_outcome(create_tensor(1, -1), GEMMD_INVALID, "is -1");
    assert_outcome(create_tensor(2, 1 << 23), GEMMD_NO_MEMORY, "no room");
    assert_outcome(create_tensor(LIMIT_RANK, 1), GEMMD_OK, "");
}
END_TEST

START_TEST(dimensions_and_groups_are_limited)
{
    struct raw_product product;
    raw_open(&raw, &capped, _i);
    const uint64_t inputs = raw_tensor(&raw, LIMIT_GROUPS + 1), output = raw_tensor(&raw, 1);
    raw_product_init(&product, 1, 1, (int64_t)LIMIT_DIMENSION + 1, inputs, output);
    product.a.col_stride = product.b.row_stride = 0;
    assert_outcome(raw_call(&raw, product.request, NULL), GEMMD_INVALID, "2147483648");

    /* Valid, from 4 bytes of input; but its result would be a petabyte, or 16 exabytes. */
    raw_product_init(&product, 1 << 24, 1 << 24, 1, inputs, 0);
    product.a.row_stride = product.b.col_stride = 0;
    ck_assert_int_gt(raw_call(&raw, product.request, NULL).status, GEMMD_OK);
    raw_product_init(&product, LIMIT_DIMENSION, LIMIT_DIMENSION, 1, inputs, 0);
    product.a.row_stride = product.b.col_stride = 0;
    assert_outcome(raw_call(&raw, product.request, NULL), GEMMD_INVALID, "strides");

    raw_product_init(&product, 1, 1, 1, inputs, output);
    raw_product_cut(&product, LIMIT_GROUPS + 1);
    assert_outcome(raw_call(&raw, product.request, NULL), GEMMD_INVALID, decimal(LIMIT_GROUPS));
    raw_product_cut(&product, LIMIT_GROUPS);
    assert_outcome(raw_call(&raw, product.request, NULL), GEMMD_OK, "");
}
END_TEST

/* A set of empty tensors. With several, each name is its number. */
static struct outcome put_set(size_t name_bytes, size_t count, size_t tensor_name_bytes)
{
    static Gemmd__Wire__TensorInfo infos[LIMIT_UNPAGED_TENSORS + 1],
        *pointers[LIMIT_UNPAGED_TENSORS + 1];
    static char names[LIMIT_UNPAGED_TENSORS + 1][24];
    static int64_t no_elements = 0;
    for (size_t i = 0; i < count; i++) {
        gemmd__wire__tensor_info__init(pointers[i] = &infos[i]);
        infos[i].name.len = count > 1 ? (size_t)sprintf(names[i], "%zu", i) : tensor_name_bytes;
        infos[i].name.data = (uint8_t *)(count > 1 ? names[i] : filler);
        infos[i].type = GEMMD__WIRE__TYPE__TYPE_F32;
        infos[i].n_shape = 1;
        infos[i].shape = &no_elements;
    }
    Gemmd__Wire__SetPut put = GEMMD__WIRE__SET_PUT__INIT;
    put.name = (ProtobufCBinaryData){name_bytes, (uint8_t *)filler};
    put.n_tensors = count;
    put.tensors = pointers;
    return raw_call(&raw, raw_request(SET_PUT, &put), NULL);
}

START_TEST(sets_and_names_are_limited)
{
    const size_t set = LIMIT_SET_NAME_BYTES, tensor = LIMIT_TENSOR_NAME_BYTES;
    raw_open(&raw, &capped, _i);
    assert_outcome(put_set(set + 1, 1, tensor), GEMMD_INVALID, decimal(LIMIT_SET_NAME_BYTES));
    assert_outcome(put_set(set, 1, tensor + 1), GEMMD_INVALID, decimal(LIMIT_TENSOR_NAME_BYTES));
    assert_outcome(put_set(1 << 20, 1, tensor), GEMMD_INVALID, "name has 1048576 bytes");
    assert_outcome(put_set(set, LIMIT_UNPAGED_TENSORS + 1, 0), GEMMD_INVALID,
                   decimal(LIMIT_UNPAGED_TENSORS));
    assert_outcome(put_set(set, 1, tensor), GEMMD_OK, "");
    assert_outcome(put_set(set, LIMIT_UNPAGED_TENSORS, 0), GEMMD_OK, "");

    filler[LIMIT_TENANT_NAME_BYTES + 1] = '/';
    assert_outcome(put_set(set, 1, 1), GEMMD_INVALID, decimal(LIMIT_TENANT_NAME_BYTES));
}
END_TEST

/* Sends `count` copies of a request, as many to a message as it takes. */
static void send_copies(wire_request request, int count, int per_message)
{
    wire_request requests[LIMIT_MESSAGE_REQUESTS + 1];
    for (int sent = 0; sent < count; sent += per_message) {
        const int now = count - sent < per_message ? count - sent : per_message;
        for (int i = 0; i < now; i++)
            requests[i] = request;
        raw_send(&raw, requests, (size_t)now, filler);
    }
}

START_TEST(handles_are_limited)
{
    raw_open(&raw, &capped, _i);
    Gemmd__Wire__TensorCreate create = GEMMD__WIRE__TENSOR_CREATE__INIT;
    create.type = GEMMD__WIRE__TYPE__TYPE_INT8;
    for (int made = 0; made < LIMIT_HANDLES; made += LIMIT_MESSAGE_REQUESTS) {
        send_copies(raw_request(TENSOR_CREATE, &create), LIMIT_MESSAGE_REQUESTS,
                    LIMIT_MESSAGE_REQUESTS);
        for (int i = 0; i < LIMIT_MESSAGE_REQUESTS; i++)
            assert_outcome(raw_outcome(&raw), GEMMD_OK, "");
    }
    start_clock();
    assert_outcome(create_tensor(0, 0), GEMMD_QUOTA, decimal(LIMIT_HANDLES));
}
END_TEST

START_TEST(regions_are_limited)
{
    raw_open(&raw, &capped, TRANSPORT_RINGS);
    Gemmd__Wire__RegionCreate create = GEMMD__WIRE__REGION_CREATE__INIT;
    static const uint64_t sizes[] = {(uint64_t)LIMIT_SPAN, UINT64_C(1) << 63, UINT64_MAX};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        create.size_bytes = sizes[i];
        ck_assert_int_gt(raw_call(&raw, raw_request(REGION_CREATE, &create), NULL).status,
                         GEMMD_OK);
    }
    for (int i = 0; i < LIMIT_REGIONS; i++)
        raw_region(&raw, 1);
    start_clock();
    create.size_bytes = 1;
    assert_outcome(raw_call(&raw, raw_request(REGION_CREATE, &create), NULL), GEMMD_QUOTA,
                   decimal(LIMIT_REGIONS));
}
END_TEST

/* ---- Limits on a message or a session, which ends. */

static void assert_session_ends(int64_t limit)
{
    struct outcome outcome;
    do
        outcome = raw_outcome(&raw);
    while (outcome.id != 0);
    assert_outcome(outcome, outcome.status > GEMMD_OK ? outcome.status : GEMMD_INVALID,
                   decimal(limit));
    stats_await(observer, "sessions", 1);
}

/* Where ZeroMQ drops the connection itself, nobody is told why. */
START_TEST(the_envelope_is_limited)
{
    raw_open(&raw, &capped, _i);
    Gemmd__Wire__SetRemove remove = GEMMD__WIRE__SET_REMOVE__INIT;
    remove.name = (ProtobufCBinaryData){LIMIT_ENVELOPE_BYTES - 100, (uint8_t *)filler};
    assert_outcome(raw_call(&raw, raw_request(SET_REMOVE, &remove), NULL), GEMMD_INVALID, "name");
    remove.name.len = LIMIT_ENVELOPE_BYTES;
    send_copies(raw_request(SET_REMOVE, &remove), 1, 1);
    stats_await(observer, "sessions", 1);
}
END_TEST

/* A million empty requests would unpack to far more than the envelope's size. */
START_TEST(a_dense_envelope_is_not_unpacked)
{
    raw_open(&raw, &capped, _i);
    const size_t start = 2 + TOKEN_BYTES;
    memcpy(filler, (char[]){0x0a, TOKEN_BYTES}, 2);
    memcpy(filler + 2, raw.token, TOKEN_BYTES);
    for (size_t i = start; i < LIMIT_ENVELOPE_BYTES; i += 2)
        memcpy(filler + i, (char[]){0x1a, 0}, 2);
    raw_send_bytes(&raw, filler, LIMIT_ENVELOPE_BYTES, NULL, 0);
    ck_assert_int_gt(raw_outcome(&raw).status, GEMMD_OK);
    stats_await(observer, "sessions", 1);
}
END_TEST

START_TEST(a_frame_in_a_ring_cannot_claim_gigabytes)
{
    raw_open(&raw, &capped, TRANSPORT_RINGS);
    const struct frame frames[] = {{UINT32_MAX, 0}, {8, UINT32_MAX}, {1u << 31, 1u << 31}};
    ring_write(&raw.out, &frames[_i], sizeof *frames);
    ring_commit_write(&raw.out);
    doorbell_ring(raw.socket);
    stats_await(observer, "sessions", 1);
}
END_TEST

START_TEST(requests_in_a_message_are_limited)
{
    raw_open(&raw, &capped, _i);
    Gemmd__Wire__Ping ping = GEMMD__WIRE__PING__INIT;
    send_copies(raw_request(PING, &ping), LIMIT_MESSAGE_REQUESTS, LIMIT_MESSAGE_REQUESTS);
    for (int i = 0; i < LIMIT_MESSAGE_REQUESTS; i++)
        assert_outcome(raw_outcome(&raw), GEMMD_OK, "");
    send_copies(raw_request(PING, &ping), LIMIT_MESSAGE_REQUESTS + 1, LIMIT_MESSAGE_REQUESTS + 1);
    assert_session_ends(LIMIT_MESSAGE_REQUESTS);
}
END_TEST

/* A write to a tensor, with `size_bytes` of input that is eager or else never comes. */
static wire_request write_request(uint64_t tensor, uint32_t size_bytes, bool eager)
{
    static Gemmd__Wire__Place to, from;
    static Gemmd__Wire__TensorWrite write = GEMMD__WIRE__TENSOR_WRITE__INIT;
    to = raw_place(tensor, 0);
    from = raw_place(0, 0);
    write.tensor = &to;
    write.from = &from;
    write.size_bytes = size_bytes;
    wire_request request = raw_request(TENSOR_WRITE, &write);
    request.input_bytes = size_bytes;
    request.payload_bytes = eager ? size_bytes : 0;
    return request;
}

/* Gives a tensor whose first write never ends, so that later requests on it stay open. */
static uint64_t open_with_stalled_tensor(enum transport transport)
{
    raw_open(&raw, &capped, transport);
    const uint64_t tensor = raw_tensor(&raw, LIMIT_EAGER_BYTES);
    send_copies(write_request(tensor, 4, false), 1, 1);
    return tensor;
}

START_TEST(the_payload_is_limited)
{
    const uint64_t tensor = open_with_stalled_tensor(_i);
    const int count = LIMIT_PAYLOAD_BYTES / LIMIT_EAGER_BYTES + 1;
    send_copies(write_request(tensor, LIMIT_EAGER_BYTES, true), count, count);
    assert_session_ends(LIMIT_PAYLOAD_BYTES);
}
END_TEST

START_TEST(an_eager_input_is_limited)
{
    const uint64_t tensor = open_with_stalled_tensor(_i);
    send_copies(write_request(tensor, LIMIT_EAGER_BYTES + 4, true), 1, 1);
    assert_session_ends(LIMIT_EAGER_BYTES);
}
END_TEST

START_TEST(eager_inputs_have_a_window)
{
    const uint64_t tensor = open_with_stalled_tensor(_i);
    const int count = LIMIT_EAGER_WINDOW_BYTES / LIMIT_EAGER_BYTES;
    send_copies(write_request(tensor, LIMIT_EAGER_BYTES, true), count, 1);
    assert_outcome(raw_ping(&raw), GEMMD_OK, "");
    send_copies(write_request(tensor, 4, true), 1, 1);
    assert_session_ends(LIMIT_EAGER_WINDOW_BYTES);
}
END_TEST

START_TEST(open_requests_are_limited)
{
    const uint64_t tensor = open_with_stalled_tensor(_i);
    send_copies(write_request(tensor, 4, false), LIMIT_OPEN_REQUESTS - 2, LIMIT_MESSAGE_REQUESTS);
    assert_outcome(raw_ping(&raw), GEMMD_OK, "");
    send_copies(write_request(tensor, 4, false), 2, 1);
    assert_session_ends(LIMIT_OPEN_REQUESTS);
}
END_TEST

START_TEST(the_size_of_open_requests_is_limited)
{
    static Gemmd__Wire__View *weights[LIMIT_GROUPS];
    struct raw_product product;
    raw_product_init(&product, 1, 1, 1, open_with_stalled_tensor(_i), 0);
    raw_product_cut(&product, LIMIT_GROUPS);
    product.b.groups = 0;
    for (int group = 0; group < LIMIT_GROUPS; group++)
        weights[group] = &product.b;
    product.problem.b = NULL;
    product.problem.b_list = weights;
    product.problem.n_b_list = LIMIT_GROUPS;
    const size_t size_bytes = protobuf_c_message_get_packed_size(&product.request.base);
    send_copies(product.request, (int)(LIMIT_OPEN_ENVELOPE_BYTES / size_bytes) + 1, 1);
    assert_session_ends(LIMIT_OPEN_ENVELOPE_BYTES);
}
END_TEST

/* The ping claims that nothing has come, so it opens the window no further. */
START_TEST(output_stops_at_its_window)
{
    raw_open(&raw, &capped, _i);
    const uint64_t tensor = raw_tensor(&raw, LIMIT_OUTPUT_WINDOW_BYTES);
    send_copies(raw_read(tensor, 0, LIMIT_OUTPUT_WINDOW_BYTES * sizeof(float)), 1, 1);
    while (raw.received_bytes + LIMIT_PAYLOAD_BYTES <= LIMIT_OUTPUT_WINDOW_BYTES)
        ck_assert_ptr_nonnull(raw_reply(&raw));
    uint64_t received_bytes = 0;
    for (int i = 0; i < 20; i++) {
        received_bytes += raw.received_bytes;
        raw.received_bytes = 0;
        ck_assert_uint_eq(raw_ping(&raw).id, raw.last_id);
    }
    ck_assert_uint_le(received_bytes + raw.received_bytes, LIMIT_OUTPUT_WINDOW_BYTES);
    start_clock();
}
END_TEST

/* ---- Limits on the daemon. */

/* There is no room for threads' stacks either, so the daemon must have all its threads already. */
START_TEST(a_daemon_that_is_short_of_memory_refuses_and_goes_on)
{
    raw_open(&raw, &capped, TRANSPORT_RINGS);
    cap_growth(CAP_BYTES / 4);
    assert_outcome(create_tensor(1, CAP_BYTES / 2), GEMMD_NO_MEMORY, "no room");
    assert_outcome(create_tensor(1, CAP_BYTES / 32), GEMMD_OK, "");
}
END_TEST

START_TEST(sessions_are_limited)
{
    struct rlimit descriptors;
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);

    /* With too few descriptors to be had, the daemon lowers the limit. */
    struct raw *crowd = sample_allocate(LIMIT_SESSIONS, sizeof *crowd);
    struct outcome outcome = {.status = GEMMD_OK};
    int count = 0;
    while (outcome.status == GEMMD_OK && count < LIMIT_SESSIONS) {
        start_clock();
        raw_connect(&crowd[count], &capped, TRANSPORT_RINGS);
        close(crowd[count].memfd);
        crowd[count].memfd = -1;
        outcome = raw_greet(&crowd[count++]);
    }
    assert_outcome(outcome, GEMMD_QUOTA, decimal(count));
    ck_assert(count == LIMIT_SESSIONS || descriptors.rlim_max < 8 * (rlim_t)LIMIT_SESSIONS);
    raw_connect(&raw, &capped, TRANSPORT_TCP);
    assert_outcome(raw_greet(&raw), GEMMD_QUOTA, decimal(count));
    ck_assert_double_lt(footprint_cpu_seconds(&capped) - start_seconds, QUICK_SECONDS);

    while (count > 0)
        raw_close(&crowd[--count]);
    free(crowd);
    stats_await(observer, "sessions", 1);
    start_clock();
    assert_outcome(raw_greet(&raw), GEMMD_OK, "");
}
END_TEST

START_TEST(devices_are_limited)
{
    char command[PATH_MAX + 512], said[256] = "";
    int length = sprintf(command, "'%s' --config /dev/null --check-config", test_binary("gemmd"));
    for (int i = 0; i <= LIMIT_DEVICES; i++)
        length += sprintf(command + length, " --device cpu");
    sprintf(command + length, " 2>&1");
    FILE *output = popen(command, "r");
    ck_assert_ptr_nonnull(fgets(said, sizeof said, output));
    ck_assert_int_ne(pclose(output), 0);
    ck_assert_msg(strstr(said, decimal(LIMIT_DEVICES)), "it said: %s", said);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("limits");
    TCase *cases = private_daemon_cases(suite);
    const int all = TRANSPORT_COUNT;
    tcase_add_checked_fixture(cases, start_capped, stop_capped);
    tcase_add_loop_test(cases, rank_and_span_are_limited, 0, all);
    tcase_add_loop_test(cases, dimensions_and_groups_are_limited, 0, all);
    tcase_add_loop_test(cases, sets_and_names_are_limited, 0, all);
    tcase_add_loop_test(cases, handles_are_limited, 0, all);
    tcase_add_test(cases, regions_are_limited);
    tcase_add_loop_test(cases, the_envelope_is_limited, 0, all);
    tcase_add_loop_test(cases, a_dense_envelope_is_not_unpacked, 0, all);
    tcase_add_loop_test(cases, a_frame_in_a_ring_cannot_claim_gigabytes, 0, 3);
    tcase_add_loop_test(cases, requests_in_a_message_are_limited, 0, all);
    tcase_add_loop_test(cases, the_payload_is_limited, 0, all);
    tcase_add_loop_test(cases, an_eager_input_is_limited, 0, all);
    tcase_add_loop_test(cases, eager_inputs_have_a_window, 0, all);
    tcase_add_loop_test(cases, open_requests_are_limited, 0, all);
    tcase_add_loop_test(cases, the_size_of_open_requests_is_limited, 0, all);
    tcase_add_loop_test(cases, output_stops_at_its_window, 0, all);
    tcase_add_test(cases, a_daemon_that_is_short_of_memory_refuses_and_goes_on);
    tcase_add_test(cases, sessions_are_limited);

    TCase *flags = tcase_create("flags");
    tcase_set_timeout(flags, TEST_TIMEOUT_S);
    tcase_add_test(flags, devices_are_limited);
    suite_add_tcase(suite, flags);
    return suite;
}
