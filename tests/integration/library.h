/* What the tests of libgemmd's own behaviour share: the smallest product that shows whether it ran,
 * and a way to keep calls pending for as long as a test likes. */
#ifndef TESTS_INTEGRATION_LIBRARY_H
#define TESTS_INTEGRATION_LIBRARY_H

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "tests/support/placement.h"

#define add_transport_test(cases, test) tcase_add_loop_test(cases, test, 0, TRANSPORT_COUNT)

static inline gemmd_view scalar(const float *value)
{
    return gemmd_matrix(GEMMD_F32, 1, 1, value);
}

static inline gemmd_problem product_of(gemmd_view a, gemmd_view b, gemmd_view d)
{
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = a;
    problem.b = b;
    problem.d = d;
    return problem;
}

/* D = 2 * A, for any A of one column. */
static inline gemmd_problem doubling(gemmd_view a, gemmd_view d)
{
    static const float two = 2;
    return product_of(a, scalar(&two), d);
}

/* Blocks. Safe in any thread or process, unlike Check's assertions. */
static inline bool doubles_to(gemmd *connection, gemmd_view a, float expected)
{
    float d = -1;
    const gemmd_problem problem = doubling(a, scalar(&d));
    return gemmd_matmul(connection, &problem, 1, NULL) == GEMMD_OK && d == expected;
}

static inline bool is_working(gemmd *connection)
{
    const float a = 21;
    return doubles_to(connection, scalar(&a), 42);
}

static inline gemmd_array array_of(const char *name, const int64_t *length, const float *values)
{
    return (gemmd_array){sizeof(gemmd_array), name, GEMMD_F32, 1, length, values, NULL, 0};
}

static inline gemmd_view view_of(gemmd *connection, gemmd_tensor tensor)
{
    gemmd_view view;
    assert_ok(gemmd_tensor_view(connection, tensor, &view));
    return view;
}

/* An anonymous tensor of one value. */
static inline gemmd_view resident_scalar(gemmd *connection, float value)
{
    const gemmd_array array = array_of(NULL, &(int64_t){1}, &value);
    gemmd_tensor tensor;
    assert_ok(gemmd_tensor_create(connection, &array, &tensor));
    return view_of(connection, tensor);
}

/* Puts a set of one value, and opens its tensor. */
static inline gemmd_view named_scalar(gemmd *connection, const char *name, float value)
{
    const gemmd_array array = array_of(NULL, &(int64_t){1}, &value);
    gemmd_tensor tensor;
    assert_ok(gemmd_set_put(connection, name, &array, 1, 0, NULL, NULL));
    assert_ok(gemmd_tensor_open(connection, name, &tensor));
    return view_of(connection, tensor);
}

/* Of a daemon that this test started. */
static inline void daemon_freeze(const struct test_daemon *daemon)
{
    siginfo_t info;
    ck_assert_int_eq(kill(daemon->pid, SIGSTOP), 0);
    ck_assert_int_eq(waitid(P_PID, daemon->pid, &info, WSTOPPED), 0);
}

static inline void daemon_thaw(const struct test_daemon *daemon)
{
    ck_assert_int_eq(kill(daemon->pid, SIGCONT), 0);
}

#endif
