#include <string.h>

#include "tests/unit/core/caller.h"

/* A client that keeps `depth` copies of one product in flight. */
struct load {
    struct caller *caller;
    struct request request;
    uint64_t depth, first_id;
    uint64_t worst_ns, sent_ns;
};

static struct load load_of(const char *tenant, int64_t m, int64_t n, uint64_t depth)
{
    rig.fake.skips_products = true;
    struct caller *caller = caller_open(tenant);
    const struct view a = caller_tensor(caller, m, FAKE_SLICE_DEPTH);
    const struct view b = caller_tensor(caller, FAKE_SLICE_DEPTH, n);
    float *unused;
    const struct view d = caller_region(caller, m, n, &unused); /* A tensor would order them. */
    return (struct load){.caller = caller,
                         .request = product_of(a, b, d),
                         .depth = depth,
                         .first_id = caller->last_id};
}

static void run_for(struct load *loads, size_t count, uint64_t duration_ms)
{
    const uint64_t end_ns = rig.now_ns + duration_ms * NS_PER_MS;
    for (; rig.now_ns < end_ns; rig_advance(&rig, 5000)) {
        for (struct load *load = loads; load < loads + count; load++) {
            caller_read(load->caller);
            while (load->caller->last_id - load->caller->ended_count < load->depth) {
                if (load->sent_ns && rig.now_ns - load->sent_ns > load->worst_ns)
                    load->worst_ns = rig.now_ns - load->sent_ns;
                load->sent_ns = rig.now_ns;
                caller_send(load->caller, load->request);
            }
        }
    }
}

static double done(const struct load *load)
{
    return (double)(load->caller->ended_count - load->first_id);
}

static double device_ns(const struct load *load)
{
    return (double)load->caller->session->tenant->stats.device_ns;
}

START_TEST(more_sessions_win_a_tenant_nothing)
{
    struct load loads[] = {load_of("one", 128, 128, 8), load_of("many", 128, 128, 8),
                           load_of("many", 128, 128, 8), load_of("many", 128, 128, 64)};
    run_for(loads, 4, 200);
    ck_assert_double_eq_tol(device_ns(&loads[0]) / device_ns(&loads[1]), 1, 0.03);
    ck_assert_double_eq_tol(done(&loads[3]) / done(&loads[1]), 1, 0.03);
}
END_TEST

START_TEST(time_is_shared_whatever_the_problems_sizes)
{
    struct load loads[] = {load_of("long", 1024, 512, 2), load_of("short", 64, 32, 64)};
    run_for(loads, 2, 200);
    ck_assert_double_eq_tol(device_ns(&loads[0]) / device_ns(&loads[1]), 1, 0.1);
}
END_TEST

START_TEST(a_tenant_is_charged_the_time_that_its_work_really_takes)
{
    struct load loads[] = {load_of("slow", 128, 128, 8), load_of("usual", 128, 128, 8)};
    struct view *views = loads[0].request.compute.views;
    rig.fake.slow_depth = FAKE_SLICE_DEPTH - 4;
    views[OPERAND_A].matrix.cols = views[OPERAND_B].matrix.rows = rig.fake.slow_depth;
    run_for(loads, 2, 1000);
    ck_assert_double_eq_tol(done(&loads[1]) / done(&loads[0]), 10, 0.5);
    ck_assert_double_eq_tol(device_ns(&loads[0]) / device_ns(&loads[1]), 1, 0.05);
}
END_TEST

START_TEST(shares_weigh_the_tenants)
{
    struct tenant_settings rich = rig.settings.defaults;
    strcpy(rich.name, "rich");
    rich.share = 3;
    rig.settings.tenants = &rich;
    rig.settings.tenant_count = 1;
    rig_configure(&rig);
    struct load loads[] = {load_of("rich", 128, 128, 8), load_of("poor", 128, 128, 8)};
    run_for(loads, 2, 200);
    ck_assert_double_eq_tol(done(&loads[0]) / done(&loads[1]), 3, 0.1);
}
END_TEST

START_TEST(an_idle_tenant_saves_nothing_up)
{
    struct load loads[] = {load_of("early", 128, 128, 8), load_of("late", 128, 128, 8)};
    run_for(loads, 1, 100);
    const double before = done(&loads[0]);
    run_for(loads, 2, 50);
    ck_assert_double_eq_tol((done(&loads[0]) - before) / done(&loads[1]), 1, 0.05);
}
END_TEST

START_TEST(priority_weighs_sessions_but_takes_nothing_from_other_tenants)
{
    struct load loads[] = {load_of("a", 128, 128, 8), load_of("a", 128, 128, 8),
                           load_of("b", 128, 128, 8)};
    loads[0].request.priority = PRIORITY_HIGH;
    run_for(loads, 3, 200);
    ck_assert_double_eq_tol(done(&loads[0]) / done(&loads[1]), 4, 0.2);
    ck_assert_double_eq_tol((done(&loads[0]) + done(&loads[1])) / done(&loads[2]), 1, 0.03);
}
END_TEST

START_TEST(priority_goes_first_within_a_session)
{
    struct load load = load_of("a", 128, 128, 0);
    const struct answer *usual = caller_send(load.caller, load.request);
    load.request.priority = PRIORITY_HIGH;
    const struct answer *urgent = caller_send(load.caller, load.request);
    while (urgent->status == STATUS_PENDING) {
        rig_advance(&rig, 5000);
        caller_read(load.caller);
    }
    ck_assert_int_eq(usual->status, STATUS_PENDING);
}
END_TEST

START_TEST(a_short_problem_waits_one_quantum_at_most_beside_a_long_one)
{
    struct load loads[] = {load_of("a", 2048, 1024, 2), load_of("a", 1, 128, 1)};
    run_for(loads, 2, 200);
    ck_assert_uint_le(loads[1].worst_ns, FAKE_QUANTUM_NS);
    ck_assert_double_ge(done(&loads[1]), 800);
    ck_assert_double_ge((double)rig_stats().devices[0].busy_ns, 0.99 * 200 * NS_PER_MS);
}
END_TEST

START_TEST(a_lone_problem_is_launched_at_once)
{
    struct load load = load_of("a", 1, 128, 0);
    caller_send(load.caller, load.request);
    rig_step(&rig);
    ck_assert_uint_eq(rig_stats().devices[0].launches, 1);
}
END_TEST

START_TEST(what_waits_behind_two_short_launches_shares_the_next)
{
    struct load loads[] = {load_of("a", 1, 128, 0), load_of("b", 2, 64, 0), load_of("c", 3, 32, 0),
                           load_of("d", 4, 16, 0)};
    for (size_t i = 0; i < 4; i++) {
        caller_send(loads[i].caller, loads[i].request);
        rig_step(&rig);
    }
    rig_settle(&rig);
    ck_assert_uint_eq(rig_stats().devices[0].launches, 3);
    ck_assert_uint_eq(rig_stats().devices[0].shared_launches, 1);
}
END_TEST

START_TEST(a_run_rides_out_of_turn_on_a_weight_that_is_being_read)
{
    static float weights[FAKE_SLICE_DEPTH * FAKE_SLICE_SIDE];
    enum {
        OTHERS = 12
    };
    struct load loads[OTHERS + 2];
    for (size_t i = 0; i < OTHERS + 2; i++)
        loads[i] = load_of("a", 1, FAKE_SLICE_SIDE, 0);
    struct load *sharers[] = {&loads[0], &loads[OTHERS + 1]};
    for (size_t i = 0; i < 2; i++) {
        sharers[i]->request.compute.views[OPERAND_B] =
            caller_put(sharers[i]->caller, "shared", FAKE_SLICE_DEPTH, FAKE_SLICE_SIDE, weights);
    }
    /* Once the weight is on the device, runs are queued as they come. */
    caller_send(sharers[1]->caller, sharers[1]->request);
    caller_settle(sharers[1]->caller);
    for (size_t i = 0; i < OTHERS + 2; i++)
        caller_send(loads[i].caller, loads[i].request);
    rig_settle(&rig);
    ck_assert_uint_ge(rig_stats().devices[0].launches, 3);
    ck_assert_uint_eq(rig_stats().devices[0].stacked_problems, 2);
}
END_TEST

START_TEST(a_deadline_or_a_cancel_stops_a_long_problem_between_slices)
{
    struct load load = load_of("a", 2048, 2048, 0);
    load.request.deadline_ms = _i ? 2 : 0;
    const uint64_t start_ns = rig.now_ns;
    const struct answer *answer = caller_send(load.caller, load.request);
    while (!_i && rig.now_ns < start_ns + 2 * NS_PER_MS)
        rig_advance(&rig, 5000);
    if (!_i)
        caller_cancel(load.caller, answer);
    caller_settle(load.caller);
    ck_assert_int_eq(answer->status, _i ? STATUS_DEADLINE : STATUS_CANCELLED);
    ck_assert_uint_le(answer->ended_ns - start_ns, 3 * NS_PER_MS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("fairness");
    TCase *cases = rig_cases(suite);
    tcase_add_test(cases, more_sessions_win_a_tenant_nothing);
    tcase_add_test(cases, time_is_shared_whatever_the_problems_sizes);
    tcase_add_test(cases, a_tenant_is_charged_the_time_that_its_work_really_takes);
    tcase_add_test(cases, shares_weigh_the_tenants);
    tcase_add_test(cases, an_idle_tenant_saves_nothing_up);
    tcase_add_test(cases, priority_weighs_sessions_but_takes_nothing_from_other_tenants);
    tcase_add_test(cases, priority_goes_first_within_a_session);
    tcase_add_test(cases, a_short_problem_waits_one_quantum_at_most_beside_a_long_one);
    tcase_add_test(cases, a_lone_problem_is_launched_at_once);
    tcase_add_test(cases, what_waits_behind_two_short_launches_shares_the_next);
    tcase_add_test(cases, a_run_rides_out_of_turn_on_a_weight_that_is_being_read);
    tcase_add_loop_test(cases, a_deadline_or_a_cancel_stops_a_long_problem_between_slices, 0, 2);
    return suite;
}
