/* Large sets, and puts that fail or meet. */
#include <stdio.h>
#include <string.h>

#include "tests/integration/library.h"
#include "tests/support/raw.h"

/* Tensor i holds i, and is named by it, with leading zeros, so that it is also at index i. */
static gemmd_status put_numbered(gemmd *connection, const char *name, int count, int digits,
                                 gemmd_set *set)
{
    static const int64_t length = 1;
    char *names = calloc(count, digits + 1);
    float *values = calloc(count, sizeof *values);
    gemmd_array *arrays = calloc(count, sizeof *arrays);
    require(names && values && arrays, "no memory");
    for (int i = 0; i < count; i++) {
        char *own = names + (size_t)i * (digits + 1);
        sprintf(own, "%0*d", digits, i);
        values[i] = (float)i;
        arrays[count - 1 - i] = array_of(own, &length, &values[i]);
    }
    const gemmd_status status = gemmd_set_put(connection, name, arrays, count, 0, set, NULL);
    free(names);
    free(values);
    free(arrays);
    return status;
}

static void require_number(gemmd *connection, gemmd_tensor tensor, long number, bool with_value)
{
    gemmd_array array = GEMMD_ARRAY_INIT;
    require(!gemmd_tensor_describe(connection, tensor, &array) && array.shape[0] == 1 &&
                strtol(array.name, NULL, 10) == number,
            "tensor %ld is misdescribed", number);
    if (with_value)
        ck_assert(doubles_to(connection, view_of(connection, tensor), 2 * (float)number));
}

START_TEST(a_large_set_is_opened_by_name_in_order_and_out_of_order)
{
    const int count = _i == TRANSPORT_RINGS ? 140000 : 18867;
    gemmd *connection = connection_open(&shared_daemon, _i);
    gemmd_set set;
    gemmd_tensor tensor, first;
    assert_ok(put_numbered(connection, "large", count, 7, &set));
    assert_ok(gemmd_tensor_open(connection, "large:0017000", &first));
    for (int i = 0; i < count; i++) {
        require(!gemmd_set_tensor_at(connection, set, i, &tensor), "%s", gemmd_error());
        require_number(connection, tensor, i, i % 5003 == 0);
    }
    for (int i = count - 1; i > 0; i /= 3) {
        assert_ok(gemmd_set_tensor_at(connection, set, i, &tensor));
        require_number(connection, tensor, i, true);
    }
    require_number(connection, first, 17000, true);
    assert_fails(gemmd_set_tensor_at(connection, set, count, &tensor), GEMMD_NOT_FOUND, "none at");
    assert_fails(gemmd_set_tensor(connection, set, "", &tensor), GEMMD_NOT_FOUND, "no tensor ''");
    assert_fails(gemmd_set_tensor(connection, set, NULL, &tensor), GEMMD_INVALID, "name one");
    gemmd_close(connection);
}
END_TEST

START_TEST(names_that_outgrow_an_envelope_are_put_and_too_many_are_refused)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    gemmd_set set;
    gemmd_tensor tensor;
    assert_ok(put_numbered(connection, "wordy", 9000, LIMIT_TENSOR_NAME_BYTES, &set));
    assert_ok(gemmd_set_tensor_at(connection, set, 8999, &tensor));
    require_number(connection, tensor, 8999, true);
    assert_fails(put_numbered(connection, "wordy", LIMIT_SET_TENSORS + 1, 7, NULL), GEMMD_INVALID,
                 "the limit is 1000000");
    gemmd_close(connection);
}
END_TEST

static wire_request open_request(const char *name)
{
    static Gemmd__Wire__SetOpen open = GEMMD__WIRE__SET_OPEN__INIT;
    open.name = (ProtobufCBinaryData){strlen(name), (uint8_t *)name};
    return raw_request(SET_OPEN, &open);
}

START_TEST(a_client_without_pages_gets_a_whole_set_or_a_refusal)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    struct raw raw;
    assert_ok(put_numbered(connection, "whole", 16384, 7, NULL));
    assert_ok(put_numbered(connection, "beyond", 16385, 7, NULL));
    raw_open(&raw, &shared_daemon, TRANSPORT_RINGS);
    wire_request request = open_request("whole");
    raw_send(&raw, &request, 1, NULL);
    ck_assert_uint_eq(raw_reply(&raw)->result->sets[0]->n_tensors, 16384);
    assert_outcome(raw_call(&raw, open_request("beyond"), NULL), GEMMD_UNSUPPORTED,
                   "has 16385 tensors, but this client can open at most 16384");
    raw_close(&raw);
    gemmd_close(connection);
}
END_TEST

START_TEST(a_large_set_is_asked_again_after_a_restart)
{
    struct test_daemon daemon;
    daemon_start(&daemon, &(struct daemon_options){.durable = true});
    gemmd *connection = connection_open(&daemon, TRANSPORT_RINGS);
    gemmd_set kept, removed;
    gemmd_tensor tensor;
    assert_ok(put_numbered(connection, "kept", 100, 2, &kept));
    assert_ok(put_numbered(connection, "removed", 100, 2, &removed));
    assert_ok(gemmd_set_remove(connection, "removed"));
    daemon_restart(&daemon);
    assert_ok(gemmd_set_tensor(connection, kept, "77", &tensor));
    require_number(connection, tensor, 77, true);
    assert_fails(gemmd_set_tensor(connection, removed, "77", &tensor), GEMMD_STALE, "or removed");
    gemmd_close(connection);
    daemon_stop(&daemon);
}
END_TEST

START_TEST(a_put_at_the_limit_of_handles_leaves_the_old_set)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    gemmd_tensor tensor;
    named_scalar(connection, "old", 1);
    struct raw raw;
    raw_open(&raw, &shared_daemon, TRANSPORT_RINGS);
    wire_request requests[128];
    for (int held = 0; held < LIMIT_HANDLES; held += 128) {
        for (int i = 0; i < 128; i++)
            requests[i] = open_request("old");
        raw_send(&raw, requests, 128, NULL);
        for (int i = 0; i < 128; i++)
            require(raw_outcome(&raw).status == GEMMD_OK, "an open failed");
    }
    Gemmd__Wire__SetPut put = GEMMD__WIRE__SET_PUT__INIT;
    put.name = (ProtobufCBinaryData){3, (uint8_t *)"old"};
    assert_outcome(raw_call(&raw, raw_request(SET_PUT, &put), NULL), GEMMD_QUOTA, "65536 handles");
    assert_ok(gemmd_tensor_open(connection, "old", &tensor));
    ck_assert(doubles_to(connection, view_of(connection, tensor), 2));
    raw_close(&raw);
    gemmd_close(connection);
}
END_TEST

START_TEST(workers_that_start_together_store_one_copy)
{
    enum {
        WORKERS = 8,
        LENGTH = 2 << 20
    };
    static float values[LENGTH];
    const gemmd_array array = array_of(NULL, &(int64_t){LENGTH}, values);
    struct test_daemon daemon;
    gemmd *connections[WORKERS];
    gemmd_call *calls[WORKERS];
    daemon_start(&daemon,
                 &(struct daemon_options){.config = "[tenant anonymous]\nmax_set_bytes = 19MiB\n"});
    for (int i = 0; i < WORKERS; i++)
        connections[i] = connection_open(&daemon, TRANSPORT_TCP);
    daemon_freeze(&daemon);
    for (int i = 0; i < WORKERS; i++)
        assert_ok(gemmd_set_put(connections[i], "w", &array, 1, GEMMD_IF_ABSENT, NULL, &calls[i]));
    daemon_thaw(&daemon);
    for (int i = 0; i < WORKERS; i++)
        assert_ok(gemmd_call_wait(calls[i], -1));
    for (int i = 0; i < WORKERS; i++)
        gemmd_close(connections[i]);
    daemon_stop(&daemon);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sets");
    TCase *cases = shared_daemon_cases(suite, NULL);
    add_transport_test(cases, a_large_set_is_opened_by_name_in_order_and_out_of_order);
    tcase_add_test(cases, names_that_outgrow_an_envelope_are_put_and_too_many_are_refused);
    tcase_add_test(cases, a_client_without_pages_gets_a_whole_set_or_a_refusal);
    tcase_add_test(cases, a_put_at_the_limit_of_handles_leaves_the_old_set);
    cases = private_daemon_cases(suite);
    tcase_add_test(cases, a_large_set_is_asked_again_after_a_restart);
    tcase_add_test(cases, workers_that_start_together_store_one_copy);
    return suite;
}
