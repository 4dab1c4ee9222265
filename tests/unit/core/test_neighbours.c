/* What one client cannot do to another. */
#include "daemon/core/state.h"
#include "tests/unit/core/caller.h"

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
    SIDE = 128
};

static float weights[SIDE * SIDE];

static uint64_t used_bytes(enum resource resource)
{
    return rig_stats().total.used_bytes[resource];
}

START_TEST(bad_sizes_bring_no_stale_scratch_into_a_region)
{
    const int64_t rows = _i ? 4096 : 4;
    struct caller *caller = caller_open("a");
    float *inputs, *output;
    const struct view a = caller_region(caller, rows, SIDE, &inputs);
    const struct view d = caller_region(caller, rows, SIDE, &output);
    struct request request = product_of(a, caller_put(caller, "w", SIDE, SIDE, weights), d);
    request.compute.terms.ragged = RAGGED_M;
    request.compute.views[OPERAND_SIZES] = view_window(a, 0, 0, 1, 1);
    request.compute.views[OPERAND_SIZES].matrix.type = ELEMENT_INT32;
    inputs[0] = -1;
    ck_assert_int_eq(caller_ask(caller, request)->status, STATUS_INVALID);
    for (int64_t i = 0; i < rows * SIDE; i++)
        require(output[i] == 0, "D holds %g", output[i]);
}
END_TEST

START_TEST(a_result_that_is_never_read_holds_no_input)
{
    struct caller *deaf = caller_open("a");
    struct request request = product_of(view_in_stream(SIDE, SIDE), view_in_stream(SIDE, 1),
                                        caller_tensor(deaf, SIDE, 1));
    request.payload = weights;
    request.input_bytes = request.payload_bytes = sizeof weights;
    caller_send(deaf, request);
    rig_settle(&rig);
    ck_assert_uint_eq(used_bytes(RESOURCE_FLIGHT), 0);
}
END_TEST

START_TEST(a_session_cannot_fill_the_workers_queue_or_hoard_descriptors)
{
    struct caller *greedy = caller_open("a");
    float *data;
    const struct view region = caller_region(greedy, SIDE, SIDE, &data);
    const struct view set = caller_put(greedy, "w", SIDE, SIDE, weights);
    const struct request requests[] = {
        {.kind = REQUEST_REGION_CREATE, .size_bytes = KIB},
        {.kind = REQUEST_TENSOR_READ, .transfer = {set.place, region.place, sizeof weights}}};
    const struct answer *last = NULL;
    for (int i = 0; i < 100; i++)
        last = caller_send(greedy, requests[_i]);
    ck_assert_uint_eq(rig.core->host.work_count, 2);
    rig_settle(&rig);
    ck_assert_uint_le(greedy->session->handles.region_count, 3);
    caller_settle(greedy);
    ck_assert_int_eq(last->status, STATUS_OK);
}
END_TEST

START_TEST(tiny_tensors_count_for_the_memory_that_they_take)
{
    rig.settings.defaults.quota_bytes[RESOURCE_DEVICE] = KIB;
    rig_configure(&rig);
    struct caller *caller = caller_open("a");
    for (int i = 0; i < 100; i++)
        caller_ask(caller, tensor_of(_i));
    ck_assert_uint_eq(rig_stats().devices[0].pool_used_bytes[MEMORY_DEVICE], KIB);
}
END_TEST

START_TEST(a_view_that_repeats_a_set_is_charged_to_its_user)
{
    rig.fake.skips_products = true;
    struct view b = caller_put(caller_open("owner"), "w", SIDE, SIDE, weights);
    rig.settings.defaults.quota_bytes[RESOURCE_DEVICE] = MIB;
    rig.settings.tenants = &(struct tenant_settings){"owner", 1, 1, {UNLIMITED}};
    rig.settings.tenant_count = 1;
    rig_configure(&rig);
    struct caller *caller = caller_open("a");
    const struct request open = {.kind = REQUEST_SET_OPEN, .set.name = {"owner/w", 7}};
    b.place.handle = caller_ask(caller, open)->handle;
    b.matrix.rows = 64 * (int64_t)KIB;
    b.matrix.row_stride = 0;
    const struct request request =
        product_of(caller_tensor(caller, 1, b.matrix.rows), b, view_in_stream(1, SIDE));
    ck_assert_int_eq(caller_ask(caller, request)->status, STATUS_QUOTA);
    ck_assert_uint_le(used_bytes(RESOURCE_DEVICE), MIB);
}
END_TEST

START_TEST(views_past_the_allowance_for_repacks_are_right_too)
{
    enum {
        VIEWS = 12,
        COLS = SIDE - 16
    };
    struct caller *caller = caller_open("a");
    float *a_data, *d_data;
    for (int i = 0; i < SIDE * SIDE; i++)
        weights[i] = (float)i;
    const struct view set = caller_put(caller, "w", SIDE, SIDE, weights);
    const struct view a = caller_region(caller, 1, SIDE, &a_data);
    const struct view d = caller_region(caller, VIEWS, COLS, &d_data);
    a_data[1] = 1;
    for (int i = 0; i < VIEWS; i++)
        caller_send(caller, product_of(a, view_window(set, 0, i, SIDE, COLS),
                                       view_window(d, i, 0, 1, COLS)));
    caller_settle(caller);
    for (int i = 0; i < VIEWS; i++)
        ck_assert_mem_eq(&d_data[(ptrdiff_t)i * COLS], &weights[SIDE + i], COLS * sizeof(float));
    ck_assert_uint_le(rig_stats().devices[0].tensor_bytes, 5 * sizeof weights);
}
END_TEST

/* Keeps a request open, whose result takes a few milliseconds to be read. */
static void keep_busy(struct caller *caller, int tick, int phase)
{
    if (tick % 4 != phase)
        return;
    caller_read(caller);
    if (caller->ended_count == caller->last_id)
        caller_send(caller, zeros_of(MIB / 4));
}

static void pass_millisecond(void)
{
    for (const uint64_t end_ns = rig.now_ns + NS_PER_MS; rig.now_ns < end_ns;)
        rig_advance(&rig, end_ns - rig.now_ns);
}

START_TEST(small_requests_do_not_overtake_a_large_one_for_ever)
{
    rig.fake.skips_products = true;
    if (_i)
        rig.settings.host_bytes = 4 * (uint64_t)MIB + KIB;
    else
        rig.settings.defaults.quota_bytes[RESOURCE_FLIGHT] = 4 * (uint64_t)MIB;
    rig_configure(&rig);
    struct caller *small[] = {caller_open("a"), caller_open("a")};
    struct caller *large = caller_open(_i ? "b" : "a");
    keep_busy(small[0], 0, 0);
    const struct answer *answer = caller_send(large, zeros_of(4 * (int64_t)MIB - KIB));
    for (int tick = 1; tick < 1000; tick++) {
        keep_busy(small[0], tick, 0);
        keep_busy(small[1], tick, 2);
        pass_millisecond();
        caller_read(large);
    }
    ck_assert_int_eq(answer->status, STATUS_OK);
    ck_assert_uint_gt(small[0]->ended_count, 240);
}
END_TEST

START_TEST(small_requests_pass_a_large_one_that_waits_for_a_stalled_client)
{
    rig.fake.skips_products = true;
    rig.settings.defaults.quota_bytes[RESOURCE_FLIGHT] = 4 * (uint64_t)MIB;
    rig_configure(&rig);
    struct caller *small = caller_open("a"), *large = caller_open("a");
    caller_send(caller_open("a"), zeros_of(MIB));
    const struct answer *answer = caller_send(large, zeros_of(4 * (int64_t)MIB));
    for (int tick = 0; tick <= 2000; tick++) {
        keep_busy(small, tick, 0);
        pass_millisecond();
    }
    caller_read(large);
    ck_assert_int_eq(answer->status, STATUS_PENDING);
    ck_assert_uint_eq(small->ended_count, 500);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("neighbours");
    TCase *cases = rig_cases(suite);
    tcase_add_loop_test(cases, bad_sizes_bring_no_stale_scratch_into_a_region, 0, 2);
    tcase_add_test(cases, a_result_that_is_never_read_holds_no_input);
    tcase_add_loop_test(cases, a_session_cannot_fill_the_workers_queue_or_hoard_descriptors, 0, 2);
    tcase_add_loop_test(cases, tiny_tensors_count_for_the_memory_that_they_take, 0, 2);
    tcase_add_test(cases, a_view_that_repeats_a_set_is_charged_to_its_user);
    tcase_add_test(cases, views_past_the_allowance_for_repacks_are_right_too);
    tcase_add_loop_test(cases, small_requests_do_not_overtake_a_large_one_for_ever, 0, 2);
    tcase_add_test(cases, small_requests_pass_a_large_one_that_waits_for_a_stalled_client);
    return suite;
}
