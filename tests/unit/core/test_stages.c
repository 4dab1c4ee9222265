/* Work that depends on earlier work is queued behind it on the device. */
#include "tests/unit/core/caller.h"

enum {
    SIDE = 4,
    LONG_SIDE = 120, /* Long enough to be worth overlapping. */
    LINKS = 8
};

static struct caller *caller;
static struct view doubler, start, result, tensors[2];
static float *result_data;

static void begin(void)
{
    float twice[SIDE * SIDE] = {0}, *ones;
    caller = caller_open("a");
    start = caller_region(caller, 1, SIDE, &ones);
    for (int i = 0; i < SIDE; i++) {
        twice[i * SIDE + i] = 2;
        ones[i] = 1;
    }
    doubler = caller_put(caller, "doubler", SIDE, SIDE, twice);
    result = caller_region(caller, 1, SIDE, &result_data);
    for (int i = 0; i < 2; i++)
        tensors[i] = caller_tensor(caller, 1, SIDE);
    caller_ask(caller, product_of(start, doubler, result)); /* Makes the replica. */
}

/* Each link doubles the one before, and overwrites what that one read. */
static void send_chain(const struct answer *answers[LINKS])
{
    for (int i = 0; i < LINKS; i++)
        answers[i] = caller_send(caller, product_of(i ? tensors[i % 2] : start, doubler,
                                                    i + 1 < LINKS ? tensors[(i + 1) % 2] : result));
}

START_TEST(a_chain_is_one_launch_with_a_stage_for_each_link)
{
    const struct answer *answers[LINKS];
    begin();
    const uint64_t launches = rig_stats().devices[0].launches, stages = rig.fake.stages;
    send_chain(answers);
    caller_settle(caller);
    ck_assert_float_eq(result_data[0], 1 << LINKS);
    ck_assert_uint_eq(rig_stats().devices[0].launches, launches + 1);
    ck_assert_uint_eq(rig.fake.stages, stages + LINKS);
}
END_TEST

START_TEST(a_launch_is_queued_behind_one_that_it_needs_and_beside_any_other)
{
    begin();
    const struct view zeros = caller_tensor(caller, LONG_SIDE, LONG_SIDE);
    const struct view written = caller_tensor(caller, 8, LONG_SIDE);
    caller_ask(caller, product_of(start, doubler, view_window(written, 0, 0, 1, SIDE)));
    const uint64_t launches = rig_stats().devices[0].launches;
    rig.fake.stopped = true;
    caller_send(caller, product_of(view_window(zeros, 0, 0, 8, LONG_SIDE), zeros, written));
    rig_step(&rig);
    caller_send(caller,
                product_of(_i ? view_window(written, 0, 0, 1, SIDE) : start, doubler, result));
    rig_step(&rig);
    ck_assert_uint_eq(rig_stats().devices[0].launches, launches + 2);
    ck_assert_uint_eq(rig.fake.overlapping, !_i);
    rig.fake.stopped = false;
    caller_settle(caller);
    ck_assert_float_eq(result_data[0], _i ? 0 : 2);
}
END_TEST

START_TEST(chains_of_two_clients_share_their_stages_and_stacks)
{
    const struct answer *answers[LINKS];
    begin();
    struct caller *first = caller;
    const struct view own[] = {doubler, start, result, tensors[0], tensors[1]};
    const float *first_result = result_data;
    begin();
    const uint64_t stages = rig.fake.stages, stacked = rig_stats().devices[0].stacked_problems;
    send_chain(answers);
    caller = first;
    doubler = own[0], start = own[1], result = own[2], tensors[0] = own[3], tensors[1] = own[4];
    send_chain(answers);
    caller_settle(caller);
    ck_assert_float_eq(first_result[0], 1 << LINKS);
    ck_assert_float_eq(result_data[0], 1 << LINKS);
    ck_assert_uint_eq(rig.fake.stages, stages + LINKS);
    ck_assert_uint_eq(rig_stats().devices[0].stacked_problems, stacked + LINKS + LINKS);
}
END_TEST

START_TEST(a_link_that_fails_on_the_device_fails_those_queued_behind_it)
{
    const struct answer *answers[LINKS];
    begin();
    rig.fake.stopped = true;
    send_chain(answers);
    rig_step(&rig);
    caller_cancel(caller, answers[2]);
    rig.fake.stopped = false;
    caller_settle(caller);
    for (int i = 0; i < LINKS; i++)
        ck_assert_int_eq(answers[i]->status, i < 2    ? STATUS_OK
                                             : i == 2 ? STATUS_CANCELLED
                                                      : STATUS_DEPENDENCY);
}
END_TEST

START_TEST(bad_sizes_that_only_the_device_sees_fail_the_readers)
{
    float *sizes;
    begin();
    struct request ragged = product_of(start, doubler, tensors[0]);
    ragged.compute.terms.ragged = RAGGED_M;
    ragged.compute.views[OPERAND_SIZES] = caller_region(caller, 1, 1, &sizes);
    ragged.compute.views[OPERAND_SIZES].matrix.type = ELEMENT_INT32;
    *(int32_t *)sizes = 2;
    const struct answer *write = caller_send(caller, ragged);
    const struct answer *read = caller_ask(caller, product_of(tensors[0], doubler, result));
    ck_assert_int_eq(write->status, STATUS_INVALID);
    ck_assert_int_eq(read->status, STATUS_DEPENDENCY);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stages");
    TCase *cases = rig_cases(suite);
    tcase_add_test(cases, a_chain_is_one_launch_with_a_stage_for_each_link);
    tcase_add_loop_test(cases, a_launch_is_queued_behind_one_that_it_needs_and_beside_any_other, 0,
                        2);
    tcase_add_test(cases, chains_of_two_clients_share_their_stages_and_stacks);
    tcase_add_test(cases, a_link_that_fails_on_the_device_fails_those_queued_behind_it);
    tcase_add_test(cases, bad_sizes_that_only_the_device_sees_fail_the_readers);
    return suite;
}
