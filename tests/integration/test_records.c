/* The local channel's records, from a client that speaks the protocol itself. */
#include <string.h>

#include "proto/wire/record.h"
#include "tests/support/raw.h"

enum {
    SIDE = 2,
    MATRIX_BYTES = SIDE * SIDE * 4
};

/* A head, and one product. */
struct message {
    struct record_head head;
    struct record_problem problem;
    struct record_view a, b, d;
};

/* Of zeros, into the output stream. */
static struct message pack_product(struct raw *raw, uint64_t tensor)
{
    struct raw_product product;
    struct message message;
    raw_product_init(&product, SIDE, SIDE, SIDE, tensor, 0);
    product.request.id = ++raw->last_id;
    ck_assert_uint_eq(record_pack(&(wire_request *){&product.request}, 1, 0, &message),
                      sizeof message);
    return message;
}

/* record_pack and the daemon's decoder have to learn a new field, or record_fits to refuse it. */
START_TEST(records_know_every_field_of_a_problem)
{
    ck_assert_uint_eq(gemmd__wire__problem__descriptor.n_fields - OPERAND_COUNT, 10);
    ck_assert_uint_eq(gemmd__wire__view__descriptor.n_fields, 8);
    ck_assert_uint_eq(gemmd__wire__place__descriptor.n_fields, 4);
}
END_TEST

START_TEST(records_are_only_for_a_local_client_that_asks)
{
    struct raw raw;
    raw_connect(&raw, &shared_daemon, _i ? TRANSPORT_RINGS : TRANSPORT_IPC);
    raw.has_records = !_i;
    assert_outcome(raw_greet(&raw), GEMMD_OK, "");
    ck_assert(!raw.has_records);
    const struct message message = pack_product(&raw, raw_tensor(&raw, MATRIX_BYTES));
    raw_send_bytes(&raw, &message, sizeof message, NULL, 0);
    const struct outcome outcome = raw_outcome(&raw);
    ck_assert(outcome.id == 0 && outcome.status == GEMMD_INVALID);
    raw_close(&raw);
}
END_TEST

START_TEST(each_record_of_a_message_gets_its_own_input_and_output)
{
    const float inputs[] = {2, 3, 5};
    struct raw raw;
    struct raw_product product;
    raw_open_with_records(&raw, &shared_daemon);
    raw_product_init(&product, 1, 1, 1, 0, 0);
    product.request.input_bytes = product.request.payload_bytes = sizeof *inputs;
    product.problem.optional_alpha_case = GEMMD__WIRE__PROBLEM__OPTIONAL_ALPHA_ALPHA;
    product.problem.alpha = -2;
    wire_request requests[] = {product.request, product.request, product.request};
    raw_send(&raw, requests, 3, inputs);
    for (int i = 0; i < 3; i++) {
        const struct outcome outcome = raw_outcome(&raw);
        const float input = inputs[outcome.id - requests->id];
        assert_outcome(outcome, GEMMD_OK, "");
        ck_assert_float_eq(((float *)raw.payload)[raw.next_reply - 1], -2 * input * input);
    }
    raw_close(&raw);
}
END_TEST

static const struct {
    gemmd_status status;
    const char *text;
} refusals[] = {
    {GEMMD_INVALID, "A spans bytes"},       {GEMMD_INVALID, "D overlaps A"},
    {GEMMD_INVALID, "A has no data"},       {GEMMD_NOT_FOUND, "not open"},
    {GEMMD_INVALID, "names a member"},      {GEMMD_INVALID, "A is -1x2"},
    {GEMMD_UNSUPPORTED, "type 200"},        {GEMMD_UNSUPPORTED, "activation 200"},
    {GEMMD_UNSUPPORTED, "ragged kind 200"}, {GEMMD_UNSUPPORTED, "priority 200"},
};

static void spoil(struct raw_product *product, int how)
{
    product->a_place.offset_bytes = how == 0 ? MATRIX_BYTES + 4 : 0;
    product->a_place.handle =
        how == 1 ? product->d_place.handle : product->a_place.handle + (how == 3);
    product->a.place = how == 2 ? NULL : &product->a_place;
    product->a_place.member = how == 4;
    product->a.rows = how == 5 ? -1 : SIDE;
    product->a.type = how == 6 ? 200 : product->a.type;
    product->problem.activation = how == 7 ? 200 : 0;
    product->problem.ragged = how == 8 ? 200 : 0;
    product->request.priority = how == 9 ? 200 : 0;
}

/* The first product leaves its plan in the cache. */
START_TEST(a_refused_record_says_why_and_damages_its_tensor)
{
    struct raw raw;
    struct raw_product product;
    raw_open_with_records(&raw, &shared_daemon);
    const uint64_t inputs = raw_tensor(&raw, MATRIX_BYTES / 2),
                   output = raw_tensor(&raw, MATRIX_BYTES);
    raw_product_init(&product, SIDE, SIDE, SIDE, inputs, output);
    assert_outcome(raw_call(&raw, product.request, NULL), GEMMD_OK, "");
    spoil(&product, _i);
    ck_assert(record_fits(&product.request));
    assert_outcome(raw_call(&raw, product.request, NULL), refusals[_i].status, refusals[_i].text);
    assert_outcome(raw_call(&raw, raw_read(output, 0, 4), NULL), GEMMD_DEPENDENCY, "last write");
    raw_close(&raw);
}
END_TEST

static const char *const endings[] = {"cut short at 215",   "cut short at 1",
                                      "the operands 0x8",   "its envelope says 4",
                                      "not above the last", "acknowledged 1"};

START_TEST(a_malformed_record_ends_only_its_session)
{
    struct raw raw, other;
    raw_open_with_records(&raw, &shared_daemon);
    raw_open_with_records(&other, &shared_daemon);
    struct message message = pack_product(&raw, raw_tensor(&raw, MATRIX_BYTES));
    const size_t size_bytes = _i == 1 ? sizeof message.head + 1 : sizeof message - (_i == 0);
    message.problem.operands |= (uint32_t)(_i == 2) << 31;
    message.problem.payload_bytes = _i == 3 ? 4 : 0;
    message.problem.id -= _i == 4;
    message.head.received_bytes = _i == 5;
    raw_send_bytes(&raw, &message, size_bytes, NULL, 0);
    const struct outcome outcome = raw_outcome(&raw);
    assert_outcome(outcome, GEMMD_INVALID, endings[_i]);
    ck_assert(outcome.id == 0 && !raw_reply(&raw));

    message = pack_product(&other, raw_tensor(&other, MATRIX_BYTES));
    raw_send_bytes(&other, &message, sizeof message, NULL, 0);
    assert_outcome(raw_outcome(&other), GEMMD_OK, "");
    raw_close(&raw);
    raw_close(&other);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("records");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_test(cases, records_know_every_field_of_a_problem);
    tcase_add_loop_test(cases, records_are_only_for_a_local_client_that_asks, 0, 2);
    tcase_add_test(cases, each_record_of_a_message_gets_its_own_input_and_output);
    tcase_add_loop_test(cases, a_refused_record_says_why_and_damages_its_tensor, 0,
                        sizeof refusals / sizeof *refusals);
    tcase_add_loop_test(cases, a_malformed_record_ends_only_its_session, 0,
                        sizeof endings / sizeof *endings);
    return suite;
}
