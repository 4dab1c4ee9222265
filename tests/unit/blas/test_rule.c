/* The rule, on a simulated host. */
#include <math.h>

#include "client/blas/product/rule.h"
#include "tests/support/main.h"

/* A square dgemm on a host with 16 processors and a GPU. */
static const struct timing {
    int64_t side;
    double local_s, daemon_s;
} TIMINGS[] = {
    {256, 0.12e-3, 0.6e-3}, {512, 0.7e-3, 1.5e-3}, {1024, 3.9e-3, 2e-3},
    {2048, 29e-3, 8e-3},    {4096, 0.221, 27e-3},  {8192, 1.493, 0.12},
};

enum {
    AT_512 = 1,
    AT_1024,
    AT_2048,
    AT_4096,
    AT_8192,
    TIMING_COUNT
};

static const double CONNECTING_S = 40e-3;

struct program {
    struct rule rule;
    enum reach reach; /* What connecting will find. */
    double spent_s, plain_s;
    double worst; /* The most that it has lagged behind the plain program, as a ratio. */
};

static struct program program_start(enum reach reach)
{
    return (struct program){.rule.processors = 16, .reach = reach};
}

static struct gemm product(int64_t m, int64_t n, int64_t k)
{
    return (struct gemm){.kind = DGEMM, .m = m, .n = n, .k = k, .alpha = 1};
}

/* Gives how many of the calls were offloaded. */
static int call(struct program *program, struct timing timing, int count)
{
    const struct gemm gemm = product(timing.side, timing.side, timing.side);
    int offloaded = 0;
    for (int i = 0; i < count; i++) {
        if (!program->rule.reach && rule_choose(&program->rule, &gemm) == SIDE_DAEMON) {
            program->rule.reach = program->reach;
            program->spent_s += CONNECTING_S;
        }
        const enum side side = rule_choose(&program->rule, &gemm);
        const double seconds = side == SIDE_DAEMON ? timing.daemon_s : timing.local_s;
        rule_record(&program->rule, &gemm, side, seconds);
        offloaded += side == SIDE_DAEMON;
        program->spent_s += seconds;
        program->plain_s += timing.local_s;
        program->worst = fmax(program->worst, program->spent_s / program->plain_s);
    }
    return offloaded;
}

static struct timing slowed(int index, double local, double daemon)
{
    const struct timing usual = TIMINGS[index];
    return (struct timing){usual.side, local * usual.local_s, daemon * usual.daemon_s};
}

START_TEST(small_and_thin_products_are_no_candidates)
{
    struct gemm small = product(64, 64, 64), thin = product(4, 8192, 8192);
    struct gemm large = product(8192, 8192, 8192);
    ck_assert(!rule_is_candidate(&small));
    ck_assert(!rule_is_candidate(&thin));
    ck_assert(rule_is_candidate(&large));
    large.alpha = 0;
    ck_assert(!rule_is_candidate(&large));
}

START_TEST(a_program_is_never_a_tenth_behind_after_any_call)
{
    struct program program = program_start(REACH_NEAR_GPU);
    call(&program, TIMINGS[_i], 5000);
    ck_assert_double_le(program.worst, 1.1);
    const double best_s = 5000 * fmin(TIMINGS[_i].local_s, TIMINGS[_i].daemon_s);
    ck_assert_double_le(program.spent_s, 1.15 * best_s);
}

START_TEST(a_first_large_call_wins)
{
    struct program medium = program_start(REACH_NEAR_GPU), large = medium;
    ck_assert_int_eq(call(&medium, TIMINGS[AT_4096], 1), 1);
    call(&large, TIMINGS[AT_8192], 1);
    ck_assert_double_ge(large.plain_s, 6 * large.spent_s);
}

START_TEST(small_calls_never_connect)
{
    struct program program = program_start(REACH_NEAR_GPU);
    call(&program, TIMINGS[0], 100000);
    ck_assert_int_eq(program.rule.reach, REACH_NONE);
}

START_TEST(fewer_processors_keep_less_work)
{
    const struct gemm gemm = product(1024, 1024, 1024);
    struct rule rule = {.processors = 16, .reach = REACH_NEAR_GPU};
    ck_assert_int_eq(rule_choose(&rule, &gemm), SIDE_LOCAL);
    rule.processors = 1;
    ck_assert_int_eq(rule_choose(&rule, &gemm), SIDE_DAEMON);
}

START_TEST(one_slow_call_is_not_held_against_the_daemon)
{
    struct program program = program_start(REACH_NEAR_GPU);
    call(&program, TIMINGS[AT_4096], _i);
    call(&program, slowed(AT_4096, 1, 100), 1);
    ck_assert_int_eq(call(&program, TIMINGS[AT_4096], 20), 20);
}

START_TEST(one_slow_call_is_not_held_against_the_local_blas)
{
    struct program program = program_start(REACH_NEAR_GPU);
    call(&program, TIMINGS[AT_4096], 1);
    call(&program, slowed(AT_512, 30, 1), 1);
    ck_assert_int_eq(call(&program, TIMINGS[AT_512], 20), 0);
}

START_TEST(slow_small_calls_say_nothing_of_large_ones)
{
    struct program program = program_start(REACH_NEAR_GPU);
    ck_assert_int_gt(call(&program, slowed(AT_1024, 10, 100), 100), 1);
    ck_assert_int_eq(call(&program, TIMINGS[AT_4096], 5), 5);
}

START_TEST(a_slow_local_blas_is_noticed)
{
    struct program program = program_start(REACH_NEAR_GPU);
    ck_assert_int_eq(call(&program, slowed(AT_512, 200, 1), 100), 98);
}

START_TEST(a_local_blas_that_was_slow_for_a_while_gets_its_work_back)
{
    struct program program = program_start(REACH_NEAR_GPU);
    ck_assert_int_gt(call(&program, slowed(AT_512, 10, 1), 200), 0);
    call(&program, TIMINGS[AT_512], 1000);
    ck_assert_int_le(call(&program, TIMINGS[AT_512], 100), 2);
}

START_TEST(a_busy_daemon_is_avoided_and_later_tried_again)
{
    struct program program = program_start(REACH_NEAR_GPU);
    ck_assert_int_eq(call(&program, slowed(AT_4096, 1, 30), 50), 2);
    call(&program, slowed(AT_4096, 1, 30), 1000);
    ck_assert_double_le(program.spent_s, 1.1 * program.plain_s);
    call(&program, TIMINGS[AT_4096], 500);
    ck_assert_int_eq(call(&program, TIMINGS[AT_4096], 20), 20);
}

START_TEST(a_daemon_that_stalls_in_every_other_call_is_avoided)
{
    struct program program = program_start(REACH_NEAR_GPU);
    for (int i = 0, offloaded = 0; i < 3000; i++)
        offloaded += call(&program, slowed(AT_4096, 1, offloaded % 2 ? 50 : 1), 1);
    ck_assert_double_le(program.spent_s, 1.1 * program.plain_s);
}

START_TEST(a_first_call_is_not_risked_on_a_network)
{
    struct program program = program_start(REACH_FAR_GPU);
    ck_assert_int_eq(call(&program, slowed(AT_8192, 1, 30), 20), 0);
    ck_assert_double_le(program.worst, 1.1);
}

START_TEST(a_daemon_without_a_gpu_gets_nothing)
{
    struct program program = program_start(REACH_CPU);
    ck_assert_int_eq(call(&program, TIMINGS[AT_8192], 1000), 0);
}

Suite *test_suite(void)
{
    TCase *cases = tcase_create("rule");
    tcase_add_test(cases, small_and_thin_products_are_no_candidates);
    tcase_add_loop_test(cases, a_program_is_never_a_tenth_behind_after_any_call, 0, TIMING_COUNT);
    tcase_add_test(cases, a_first_large_call_wins);
    tcase_add_test(cases, small_calls_never_connect);
    tcase_add_test(cases, fewer_processors_keep_less_work);
    tcase_add_loop_test(cases, one_slow_call_is_not_held_against_the_daemon, 0, 3);
    tcase_add_test(cases, one_slow_call_is_not_held_against_the_local_blas);
    tcase_add_test(cases, slow_small_calls_say_nothing_of_large_ones);
    tcase_add_test(cases, a_slow_local_blas_is_noticed);
    tcase_add_test(cases, a_local_blas_that_was_slow_for_a_while_gets_its_work_back);
    tcase_add_test(cases, a_busy_daemon_is_avoided_and_later_tried_again);
    tcase_add_test(cases, a_daemon_that_stalls_in_every_other_call_is_avoided);
    tcase_add_test(cases, a_first_call_is_not_risked_on_a_network);
    tcase_add_test(cases, a_daemon_without_a_gpu_gets_nothing);
    Suite *suite = suite_create("blas rule");
    suite_add_tcase(suite, cases);
    return suite;
}
