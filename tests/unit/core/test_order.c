#include <stdlib.h>

#include "tests/unit/core/caller.h"

/* Each product is of 1×1 matrices: a number times another. */
static struct caller *caller;
static struct view numbers, results;
static float *number_data, *result_data;

enum {
    COUNT = 400
};

static void begin(void)
{
    caller = caller_open("a");
    numbers = caller_region(caller, 1, COUNT, &number_data);
    results = caller_region(caller, 1, COUNT, &result_data);
    for (int i = 0; i < COUNT; i++)
        number_data[i] = (float)i;
}

static struct view at(struct view row, int index)
{
    return view_window(row, 0, index, 1, 1);
}

static struct request store(struct view to, int number)
{
    return product_of(at(numbers, number), at(numbers, 1), to);
}

static struct request fetch(struct view from, int result)
{
    return product_of(from, at(numbers, 1), at(results, result));
}

static struct request bad_store(struct view to)
{
    return product_of(view_window(numbers, 0, 0, 1, 2), at(numbers, 1), to);
}

START_TEST(random_reads_and_writes_take_effect_in_the_order_sent)
{
    enum {
        TENSORS = 4
    };
    unsigned seed = (unsigned)_i;
    struct view tensors[TENSORS];
    float values[TENSORS] = {0}, expected[COUNT] = {0};
    begin();
    for (int i = 0; i < TENSORS; i++)
        tensors[i] = caller_tensor(caller, 1, 1);
    for (int i = 0; i < COUNT; i++) {
        const int from = rand_r(&seed) % TENSORS, to = (from + 1 + rand_r(&seed) % 3) % TENSORS;
        const int kind = rand_r(&seed) % 3;
        struct request request = kind == 0 ? fetch(tensors[from], i)
                                 : kind == 1
                                     ? store(tensors[to], i)
                                     : product_of(tensors[from], at(numbers, 1), tensors[to]);
        if (kind == 0)
            expected[i] = values[from];
        else
            values[to] = kind == 1 ? (float)i : values[from];
        request.priority = rand_r(&seed) % PRIORITY_COUNT;
        caller_send(caller, request);
        if (rand_r(&seed) % 8 == 0)
            rig_advance(&rig, 1000);
    }
    caller_settle(caller);
    ck_assert_mem_eq(result_data, expected, sizeof expected);
}
END_TEST

START_TEST(reads_do_not_order_each_other)
{
    begin();
    const struct view tensor = caller_tensor(caller, 1, 1);
    struct request stalled = product_of(tensor, view_in_stream(1, 1), at(results, 0));
    stalled.input_bytes = sizeof(float);
    const struct answer *first = caller_send(caller, stalled);
    const struct answer *second = caller_send(caller, fetch(tensor, 1));
    const struct answer *write = caller_send(caller, store(tensor, 2));
    caller_settle(caller);
    ck_assert_int_eq(second->status, STATUS_OK);
    ck_assert_int_eq(write->status, STATUS_PENDING);
    caller_cancel(caller, first);
    caller_settle(caller);
    ck_assert_int_eq(write->status, STATUS_OK);
}
END_TEST

START_TEST(a_failed_write_fails_the_reads_after_it_and_not_those_before)
{
    begin();
    const struct view tensor = caller_tensor(caller, 1, 1), next = caller_tensor(caller, 1, 1);
    caller_send(caller, store(tensor, 5));
    const struct answer *before = caller_send(caller, fetch(tensor, 0));
    const struct answer *write = caller_send(caller, _i ? store(tensor, 6) : bad_store(tensor));
    caller_cancel(caller, write);
    const struct answer *after = caller_send(caller, product_of(tensor, at(numbers, 1), next));
    const struct answer *onward = caller_send(caller, fetch(next, 1));
    caller_send(caller, store(tensor, 7));
    const struct answer *mended = caller_send(caller, fetch(tensor, 2));
    caller_settle(caller);
    ck_assert_int_eq(before->status, STATUS_OK);
    ck_assert_int_eq(write->status, _i ? STATUS_CANCELLED : STATUS_INVALID);
    ck_assert_int_eq(after->status, STATUS_DEPENDENCY);
    ck_assert_int_eq(onward->status, STATUS_DEPENDENCY);
    ck_assert_int_eq(mended->status, STATUS_OK);
    ck_assert_float_eq(result_data[0], 5);
    ck_assert_float_eq(result_data[2], 7);
}
END_TEST

START_TEST(only_writing_over_all_the_damage_mends_a_tensor)
{
    begin();
    const struct view tensor = caller_tensor(caller, 1, 3);
    caller_send(caller, bad_store(view_window(tensor, 0, 0, 1, 2)));
    caller_send(caller, store(at(tensor, 2), 1));
    caller_send(caller, store(at(tensor, 0), 1));
    const struct answer *partly = caller_send(caller, fetch(at(tensor, 0), 0));
    caller_send(caller, store(at(tensor, 1), 1));
    const struct answer *wholly = caller_send(caller, fetch(at(tensor, 0), 0));
    caller_settle(caller);
    ck_assert_int_eq(partly->status, STATUS_DEPENDENCY);
    ck_assert_int_eq(wholly->status, STATUS_OK);
}
END_TEST

START_TEST(a_session_that_closes_keeps_its_memory_until_the_device_lets_go)
{
    begin();
    const struct view tensor = caller_tensor(caller, 1, 1);
    for (int i = 0; i < 8; i++)
        caller_send(caller, i % 2 ? fetch(tensor, i) : store(tensor, i));
    rig.fake.stopped = true;
    rig_step(&rig);
    caller_close(caller);
    rig_step(&rig);
    ck_assert_uint_eq(rig_stats().devices[0].tensor_bytes, sizeof(float));
    rig.fake.stopped = false;
    rig_settle(&rig);
    ck_assert_uint_eq(rig_stats().devices[0].tensor_bytes, 0);
    ck_assert_uint_eq(rig_stats().total.used_bytes[RESOURCE_REGIONS], 0);
    ck_assert(core_is_idle(rig.core));
}
END_TEST

START_TEST(a_device_that_breaks_or_hangs_ends_every_session)
{
    begin();
    const struct caller *other = caller_open("b");
    caller_send(caller, store(at(results, 0), 1));
    rig_step(&rig);
    rig.fake.stopped = true;
    rig.fake.broken = _i;
    rig_advance(&rig, _i ? 1 : rig.settings.hang_ms * NS_PER_MS + 1);
    ck_assert_ptr_nonnull(core_failure(rig.core));
    ck_assert_int_eq(caller->session->ending.status, STATUS_DEVICE_LOST);
    ck_assert_int_eq(other->session->ending.status, STATUS_DEVICE_LOST);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("order");
    TCase *cases = rig_cases(suite);
    tcase_add_loop_test(cases, random_reads_and_writes_take_effect_in_the_order_sent, 0, 10);
    tcase_add_test(cases, reads_do_not_order_each_other);
    tcase_add_loop_test(cases, a_failed_write_fails_the_reads_after_it_and_not_those_before, 0, 2);
    tcase_add_test(cases, only_writing_over_all_the_damage_mends_a_tensor);
    tcase_add_test(cases, a_session_that_closes_keeps_its_memory_until_the_device_lets_go);
    tcase_add_loop_test(cases, a_device_that_breaks_or_hangs_ends_every_session, 0, 2);
    return suite;
}
