#include "tests/unit/core/caller.h"

enum {
    KIB = 1 << 10,
    MIB = 1 << 20
};

static float weights[128 * 128];

static void set_quota(enum resource resource, uint64_t size_bytes)
{
    rig.settings.defaults.quota_bytes[resource] = size_bytes;
    rig_configure(&rig);
}

START_TEST(an_exceeded_quota_gives_the_figures_and_binds_one_tenant)
{
    set_quota(RESOURCE_DEVICE, 1000);
    struct caller *caller = caller_open("a");
    const struct answer *first = caller_ask(caller, tensor_of(600));
    const struct answer *second = caller_ask(caller_open("a"), tensor_of(500));
    ck_assert_int_eq(second->status, STATUS_QUOTA);
    ck_assert_str_eq(second->error.message, "tenant a needs 500 bytes and holds 600, but its quota "
                                            "on device memory is 1000");
    ck_assert_int_eq(caller_ask(caller_open("b"), tensor_of(1000))->status, STATUS_OK);
    caller_ask(caller, (struct request){.kind = REQUEST_CLOSE, .handle = first->handle});
    ck_assert_int_eq(caller_ask(caller, tensor_of(1000))->status, STATUS_OK);
}
END_TEST

START_TEST(free_memory_can_be_used_whatever_the_pattern_of_frees)
{
    enum {
        MOST = 200
    };
    uint64_t handles[MOST];
    rig.fake.skips_products = rig.fake.skips_copies = true;
    rig.settings.device_bytes = (uint64_t)MOST * MIB;
    rig_configure(&rig);
    struct caller *caller = caller_open("a");
    size_t count = 0;
    for (const struct answer *made; !(made = caller_ask(caller, tensor_of(MIB)))->status;)
        handles[count++] = made->handle;
    for (size_t i = 0; i < count; i++)
        if (i % 10)
            caller_ask(caller, (struct request){.kind = REQUEST_CLOSE, .handle = handles[i]});
    ck_assert_int_eq(caller_ask(caller, tensor_of(140 * (int64_t)MIB))->status, STATUS_OK);
    ck_assert_uint_le(rig.fake.device.memory_bytes - rig.fake.free_bytes,
                      rig.settings.device_bytes);
    ck_assert_int_eq(caller_ask(caller, tensor_of(40 * (int64_t)MIB))->status, STATUS_NO_MEMORY);
}
END_TEST

START_TEST(regions_count_against_their_quota)
{
    set_quota(RESOURCE_REGIONS, MIB);
    struct caller *caller = caller_open("a");
    const struct request region = {.kind = REQUEST_REGION_CREATE, .size_bytes = MIB};
    ck_assert_int_eq(caller_ask(caller, region)->status, STATUS_OK);
    ck_assert_int_eq(caller_ask(caller, region)->status, STATUS_QUOTA);
    caller_close(caller);
    ck_assert_int_eq(caller_ask(caller_open("a"), region)->status, STATUS_OK);
}
END_TEST

START_TEST(bytes_in_flight_push_back_and_refuse_only_what_can_never_fit)
{
    set_quota(RESOURCE_FLIGHT, MIB);
    struct caller *caller = caller_open("a");
    const struct answer *last = NULL, *huge = caller_send(caller, zeros_of(2 * (int64_t)MIB));
    caller_read(caller);
    ck_assert_int_eq(huge->status, STATUS_QUOTA);
    for (int i = 0; i < 20; i++)
        last = caller_send(caller, zeros_of(MIB / 2));
    while (last->status == STATUS_PENDING) {
        require(rig_stats().total.used_bytes[RESOURCE_FLIGHT] <= MIB, "over the quota");
        rig_advance(&rig, NS_PER_MS);
        caller_read(caller);
    }
    ck_assert_uint_eq(rig_stats().total.problems, 20);
}
END_TEST

START_TEST(a_client_that_never_reads_holds_up_no_one_and_expires)
{
    set_quota(RESOURCE_FLIGHT, MIB);
    struct caller *deaf = caller_open("a");
    for (int i = 0; i < 100; i++)
        caller_send(deaf, zeros_of(64 * (int64_t)KIB));
    rig_settle(&rig);
    ck_assert_int_eq(caller_ask(caller_open("a"), zeros_of(MIB / 2))->status, STATUS_OK);
    ck_assert_int_eq(deaf->session->ending.status, STATUS_OK);
    rig_advance(&rig, (rig.settings.stall_ms + 1) * NS_PER_MS);
    ck_assert_int_eq(deaf->session->ending.status, STATUS_DISCONNECTED);
    caller_close(deaf);
    ck_assert_uint_eq(rig_stats().total.used_bytes[RESOURCE_FLIGHT], 0);
}
END_TEST

START_TEST(credit_comes_only_with_the_memory)
{
    set_quota(RESOURCE_FLIGHT, MIB);
    struct caller *caller = caller_open("a");
    struct request upload =
        product_of(view_in_stream(512, 256), view_in_stream(256, 1), caller_tensor(caller, 512, 1));
    upload.input_bytes = MIB;
    const struct answer *first = caller_send(caller, upload), *second = caller_ask(caller, upload);
    ck_assert_uint_eq(first->credit_bytes, MIB);
    ck_assert_uint_eq(second->credit_bytes, 0);
    caller_cancel(caller, first);
    caller_settle(caller);
    ck_assert_uint_eq(second->credit_bytes, MIB);
}
END_TEST

START_TEST(a_full_device_fails_one_request)
{
    struct caller *caller = caller_open("a");
    if (_i)
        rig.fake.free_bytes = 8 * (uint64_t)MIB;
    else
        rig.settings.device_bytes = 24 * (uint64_t)MIB;
    rig_configure(&rig);
    ck_assert_int_eq(caller_ask(caller, tensor_of(13 * (int64_t)MIB))->status, STATUS_NO_MEMORY);
    ck_assert_int_eq(caller_ask(caller, tensor_of(12 * (int64_t)MIB))->status, STATUS_OK);
    ck_assert_uint_le(rig_stats().devices[0].pool_bytes[MEMORY_DEVICE], 24 * (uint64_t)MIB);
}
END_TEST

START_TEST(unused_replicas_give_way)
{
    set_quota(RESOURCE_DEVICE, sizeof weights + KIB);
    struct caller *caller = caller_open("a");
    const struct view sets[] = {caller_put(caller, "x", 128, 128, weights),
                                caller_put(caller, "y", 128, 128, weights)};
    for (int i = 0; i < 6; i++) {
        const struct view set = sets[i / 2 % 2], row = view_window(set, 0, 0, 1, 128);
        ck_assert_int_eq(caller_ask(caller, product_of(row, set, view_in_stream(1, 128)))->status,
                         STATUS_OK);
        ck_assert_int_eq(caller_ask(caller, tensor_of(MIB))->status, STATUS_QUOTA);
    }
    ck_assert_uint_eq(rig.fake.writes, 3);
}
END_TEST

START_TEST(sets_that_do_not_fit_together_take_turns)
{
    if (_i) {
        rig.fake.free_bytes = 0;
        caller_tensor(caller_open("b"), 1, (4 * (int64_t)MIB - 100 * (int64_t)KIB) / 4);
    } else {
        set_quota(RESOURCE_DEVICE, sizeof weights + KIB);
    }
    struct caller *caller = caller_open("a");
    const struct view sets[] = {caller_put(caller, "x", 128, 128, weights),
                                caller_put(caller, "y", 128, 128, weights)};
    const struct view d = view_in_stream(1, 128), row = view_window(sets[0], 0, 0, 1, 128);
    const struct answer *answers[6];
    for (int i = 0; i < 6; i++)
        answers[i] =
            caller_send(caller, product_of(view_window(sets[i % 2], 0, 0, 1, 128), sets[i % 2], d));
    const struct answer *both = caller_ask(caller, product_of(row, sets[1], d));
    for (int i = 0; i < 6; i++)
        ck_assert_int_eq(answers[i]->status, STATUS_OK);
    ck_assert_int_eq(both->status, _i ? STATUS_NO_MEMORY : STATUS_QUOTA);
}
END_TEST

START_TEST(the_steady_state_allocates_nothing_and_idle_memory_goes_back)
{
    rig.fake.skips_products = true;
    struct caller *caller = caller_open("a");
    const struct device_stats start = rig_stats().devices[0];
    caller_ask(caller, zeros_of(6 * (int64_t)MIB));
    const struct device_stats warm = rig_stats().devices[0];
    for (int i = 0; i < 10; i++)
        caller_ask(caller, zeros_of((1 + i % 6) * (int64_t)MIB));
    ck_assert_uint_gt(warm.allocations, start.allocations);
    ck_assert_uint_eq(rig_stats().devices[0].allocations, warm.allocations);
    for (int i = 0; i < 100; i++)
        rig_advance(&rig, 100 * NS_PER_MS);
    ck_assert_mem_eq(rig_stats().devices[0].pool_bytes, start.pool_bytes, sizeof start.pool_bytes);
    ck_assert_uint_eq(core_step(rig.core).deadline_ns, NEVER);
}
END_TEST

static void take_until_refused(struct caller *caller, struct request request, int status)
{
    const struct answer *answer;
    for (int i = 0; (answer = caller_ask(caller, request))->status == STATUS_OK; i++)
        ck_assert_int_lt(i, 4000);
    ck_assert_int_eq(answer->status, status);
}

START_TEST(the_last_regions_and_handles_are_kept_for_sessions_that_hold_few)
{
    const struct request region = {.kind = REQUEST_REGION_CREATE, .size_bytes = 1};
    const struct request request = _i ? region : tensor_of(4);
    rig.settings.regions = 100;
    rig.settings.bookkeeping_bytes = MIB;
    rig_configure(&rig);
    for (int round = 0; round < 2; round++) {
        struct caller *greedy = caller_open("a"), *modest = caller_open("a");
        take_until_refused(greedy, request, STATUS_QUOTA);
        ck_assert_uint_ge(greedy->ended_count, _i ? 75 : 2000);
        ck_assert_int_eq(caller_ask(modest, request)->status, STATUS_OK);
        caller_close(greedy);
        caller_close(modest);
        rig_settle(&rig);
    }
}
END_TEST

START_TEST(heaps_and_regions_share_the_hosts_memory)
{
    const struct request region = {.kind = REQUEST_REGION_CREATE, .size_bytes = 40 * (uint64_t)MIB};
    core_destroy(rig.core);
    rig.fake.device.is_host = true;
    rig.settings.footprint_bytes = rig.settings.host_bytes = 80 * (uint64_t)MIB;
    rig_create_core(&rig);
    struct caller *caller = caller_open("a");
    const struct answer *tensor = caller_ask(caller, tensor_of(40 * (int64_t)MIB));
    ck_assert_int_eq(tensor->status, STATUS_OK);
    ck_assert_int_eq(caller_ask(caller, region)->status, STATUS_NO_MEMORY);
    caller_ask(caller, (struct request){.kind = REQUEST_CLOSE, .handle = tensor->handle});
    ck_assert_int_eq(caller_ask(caller, region)->status, STATUS_OK);
    ck_assert_int_eq(caller_ask(caller, tensor_of(40 * (int64_t)MIB))->status, STATUS_NO_MEMORY);
}
END_TEST

START_TEST(a_request_does_not_wait_for_its_own_scratch)
{
    core_destroy(rig.core);
    rig.fake.device.is_host = true;
    rig.settings.footprint_bytes = rig.settings.host_bytes = 80 * (uint64_t)MIB;
    rig_create_core(&rig);
    ck_assert_int_eq(caller_ask(caller_open("a"), zeros_of(40 * (int64_t)MIB))->status,
                     STATUS_NO_MEMORY);
}
END_TEST

START_TEST(a_list_of_weights_counts_for_what_it_keeps_in_the_daemon)
{
    static const struct view list[LIMIT_GROUPS];
    rig.settings.bookkeeping_bytes = MIB;
    rig_configure(&rig);
    struct request request = zeros_of(256);
    request.compute.views[OPERAND_B].list = list;
    request.compute.listed_count = request.compute.views[OPERAND_B].listed_count = LIMIT_GROUPS;
    ck_assert_int_eq(caller_ask(caller_open("a"), request)->status, STATUS_QUOTA);
}
END_TEST

START_TEST(a_pause_counts_towards_a_deadline)
{
    rig.paused_ns = 5000 * NS_PER_MS;
    struct caller *caller = caller_open("a");
    struct request upload =
        product_of(view_in_stream(512, 256), view_in_stream(256, 1), view_in_stream(512, 1));
    upload.input_bytes = MIB;
    upload.deadline_ms = 1000;
    const struct answer *answer = caller_ask(caller, upload);
    ck_assert_int_eq(answer->status, STATUS_PENDING);
    rig.paused_ns += 1000 * NS_PER_MS;
    caller_settle(caller);
    ck_assert_int_eq(answer->status, STATUS_DEADLINE);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("quotas");
    TCase *cases = rig_cases(suite);
    tcase_add_test(cases, an_exceeded_quota_gives_the_figures_and_binds_one_tenant);
    tcase_add_test(cases, free_memory_can_be_used_whatever_the_pattern_of_frees);
    tcase_add_test(cases, regions_count_against_their_quota);
    tcase_add_test(cases, bytes_in_flight_push_back_and_refuse_only_what_can_never_fit);
    tcase_add_test(cases, a_client_that_never_reads_holds_up_no_one_and_expires);
    tcase_add_test(cases, credit_comes_only_with_the_memory);
    tcase_add_loop_test(cases, a_full_device_fails_one_request, 0, 2);
    tcase_add_test(cases, unused_replicas_give_way);
    tcase_add_loop_test(cases, sets_that_do_not_fit_together_take_turns, 0, 2);
    tcase_add_test(cases, the_steady_state_allocates_nothing_and_idle_memory_goes_back);
    tcase_add_loop_test(cases, the_last_regions_and_handles_are_kept_for_sessions_that_hold_few, 0,
                        2);
    tcase_add_test(cases, a_request_does_not_wait_for_its_own_scratch);
    tcase_add_test(cases, a_list_of_weights_counts_for_what_it_keeps_in_the_daemon);
    tcase_add_test(cases, heaps_and_regions_share_the_hosts_memory);
    tcase_add_test(cases, a_pause_counts_towards_a_deadline);
    return suite;
}
