#include "daemon/core/state.h"
#include "tests/unit/core/caller.h"

static const struct plan_cache *cache(void)
{
    return &rig.core->boards[0].plans;
}

START_TEST(requests_that_differ_only_in_their_places_share_a_plan)
{
    float *x, *y;
    struct caller *callers[] = {caller_open("a"), caller_open("b")};
    const size_t before = cache()->table.count;
    for (int i = 0; i < 4; i++) {
        const struct view in = view_window(caller_region(callers[i % 2], 1, 8, &x), 0, i, 1, 1);
        const struct view out = caller_region(callers[i % 2], 1, 1, &y);
        x[i] = (float)i;
        caller_ask(callers[i % 2], product_of(in, in, out));
        ck_assert_float_eq(*y, (float)(i * i));
    }
    ck_assert_uint_eq(cache()->table.count, before + 1);
}
END_TEST

START_TEST(bounds_and_overlap_are_checked_on_every_run_of_a_plan)
{
    float *data;
    struct caller *caller = caller_open("a");
    const struct view all = caller_region(caller, 1, 3, &data), a = view_window(all, 0, 0, 1, 1);
    ck_assert(!caller_ask(caller, product_of(a, a, view_window(all, 0, 1, 1, 1)))->status);
    const size_t count = cache()->table.count;
    ck_assert_str_eq(caller_ask(caller, product_of(a, a, a))->error.message, "D overlaps B");
    ck_assert_str_eq(
        caller_ask(caller, product_of(a, a, view_window(all, 0, 1024, 1, 1)))->error.message,
        "D spans bytes 0 to 4 from byte 4096, but its region has 4096");
    ck_assert_uint_eq(cache()->table.count, count);
}
END_TEST

START_TEST(a_tensors_alignment_is_part_of_the_plan)
{
    float *x, *y;
    struct caller *caller = caller_open("a");
    const struct view numbers = caller_region(caller, 1, 8, &x),
                      one = view_window(numbers, 0, 1, 1, 1);
    const struct view tensor = caller_tensor(caller, 1, 8), out = caller_region(caller, 1, 1, &y);
    for (int i = 0; i < 8; i++)
        x[i] = (float)i;
    caller_send(caller, product_of(one, numbers, tensor));
    for (int i = 0; i < 8; i++) {
        caller_ask(caller, product_of(view_window(tensor, 0, i, 1, 1), one, out));
        ck_assert_float_eq(*y, (float)i);
    }
}
END_TEST

START_TEST(the_cache_is_bounded_and_a_run_outlives_its_plans_place_in_it)
{
    float *x, *y;
    struct caller *caller = caller_open("a"), *other = caller_open("b");
    const struct view in = caller_region(caller, 1, 1, &x);
    struct request stalled = product_of(view_in_stream(1, 1), in, caller_region(caller, 1, 1, &y));
    stalled.input_bytes = sizeof(float);
    caller_send(caller, stalled);
    size_t most = 0, sent = 0;
    for (struct request request = zeros_of(256); sent < 2 * most + 1; sent++) {
        request.compute.terms.alpha = (double)sent;
        caller_ask(other, request);
        most = cache()->table.count > most ? cache()->table.count : most;
        require(cache()->size_bytes <= PLAN_CACHE_BYTES, "the cache is too large");
    }
    *x = 3;
    core_dispatch(caller->session, &(struct request){.kind = REQUEST_CHUNK,
                                                     .id = caller->last_id,
                                                     .payload = &(float){5},
                                                     .payload_bytes = sizeof(float)});
    caller_settle(caller);
    ck_assert_float_eq(*y, 15);
}
END_TEST

static size_t longest_search(const struct hash_table *table)
{
    size_t longest = 0;
    for (size_t i = 0; i < table->bucket_count; i++) {
        size_t length = 0;
        for (const struct hash_entry *entry = table->buckets[i]; entry; entry = entry->next)
            length++;
        longest = length > longest ? length : longest;
    }
    return longest;
}

/* The shorter list gets a repack for each view. The longer is more than a tensor may have. */
START_TEST(unaligned_views_of_one_tensor_do_not_lengthen_the_search_for_each)
{
    static float values[4 * LIMIT_GROUPS];
    static struct view list[LIMIT_GROUPS];
    const int64_t count = _i ? LIMIT_GROUPS : 1000;
    float *a, *d, *sizes;
    struct caller *caller = caller_open("a");
    for (int i = 0; i < 4 * LIMIT_GROUPS; i++)
        values[i] = (float)i;
    const struct view weights = caller_put(caller, "w", 1, sizeof values / sizeof *values, values);
    struct request request = product_of(caller_region(caller, count, 1, &a), (struct view){0},
                                        caller_region(caller, count, 1, &d));
    request.compute.terms.ragged = RAGGED_M;
    request.compute.views[OPERAND_B].list = list;
    request.compute.listed_count = request.compute.views[OPERAND_B].listed_count = (uint32_t)count;
    request.compute.views[OPERAND_SIZES] = caller_region(caller, 1, count, &sizes);
    request.compute.views[OPERAND_SIZES].matrix.type = ELEMENT_INT32;
    for (int64_t i = 0; i < count; i++) {
        list[i] = view_window(weights, 0, 4 * i + 1, 1, 1);
        ((int32_t *)sizes)[i] = 1;
        a[i] = 2;
    }
    ck_assert_int_eq(caller_ask(caller, request)->status, STATUS_OK);
    for (int64_t i = 0; i < count; i++)
        require(d[i] == 2 * values[4 * i + 1], "row %ld is %g", i, d[i]);
    const struct hash_table *replicas = &rig.core->boards[0].vault.replicas;
    ck_assert_uint_eq(replicas->count, _i ? 1 : count + 1);
    ck_assert_uint_le(longest_search(replicas), 16);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("plans");
    TCase *cases = rig_cases(suite);
    tcase_add_test(cases, requests_that_differ_only_in_their_places_share_a_plan);
    tcase_add_test(cases, bounds_and_overlap_are_checked_on_every_run_of_a_plan);
    tcase_add_test(cases, a_tensors_alignment_is_part_of_the_plan);
    tcase_add_test(cases, the_cache_is_bounded_and_a_run_outlives_its_plans_place_in_it);
    tcase_add_loop_test(cases, unaligned_views_of_one_tensor_do_not_lengthen_the_search_for_each, 0,
                        2);
    return suite;
}
