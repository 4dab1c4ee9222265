/* One connection among threads and forked children, and many connections in one process. */
#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/integration/library.h"

enum {
    THREADS = 6,
    ROUNDS = 150,
    LONG_COLUMN = 150000,
    CROWD = 1000
};

/* ThreadSanitizer cannot follow the threads that libzmq starts in the child of a threaded parent.
 * AddressSanitizer, unlike libc, leaves its allocator locked in the child if another thread was
 * inside it, as libzmq's may be at any time, and as any is while it starts. */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define FORKED_TRANSPORTS (TRANSPORT_RINGS + 1)
#else
#define FORKED_TRANSPORTS TRANSPORT_COUNT
#endif

static gemmd *connection;
static gemmd_view weight;
static atomic_bool stopping;
static atomic_int working;

static bool cancels_or_completes(float value)
{
    float d = 0;
    const gemmd_problem problem = doubling(scalar(&value), scalar(&d));
    gemmd_call *call;
    if (gemmd_matmul(connection, &problem, 1, &call))
        return false;
    gemmd_call_cancel(call);
    const gemmd_status status = gemmd_call_wait(call, -1);
    gemmd_call_free(call);
    return status == GEMMD_CANCELLED || (status == GEMMD_OK && d == 2 * value);
}

/* Long enough to be bounced or chunked, where it is copied. */
static bool doubles_a_column(float value)
{
    float *a = sample_allocate(LONG_COLUMN, 2 * sizeof *a), *d = a + LONG_COLUMN;
    for (int i = 0; i < LONG_COLUMN; i++)
        a[i] = value;
    const gemmd_problem problem = doubling(gemmd_matrix(GEMMD_F32, LONG_COLUMN, 1, a),
                                           gemmd_matrix(GEMMD_F32, LONG_COLUMN, 1, d));
    bool right = gemmd_matmul(connection, &problem, 1, NULL) == GEMMD_OK;
    for (int i = 0; i < LONG_COLUMN; i++)
        right &= d[i] == 2 * value;
    free(a);
    return right;
}

static bool doubles_in_a_region(float value)
{
    void *memory;
    if (gemmd_alloc(connection, sizeof value, &memory))
        return false;
    *(float *)memory = value;
    return doubles_to(connection, scalar(memory), 2 * value) && !gemmd_free(connection, memory);
}

/* Gives NULL, or else the message of what went wrong. */
static void *work(void *number)
{
    for (int round = 0; round < ROUNDS; round++) {
        const float value = (float)(*(int *)number * ROUNDS + round);
        if (!doubles_to(connection, scalar(&value), 2 * value) ||
            !doubles_to(connection, weight, 6) || !cancels_or_completes(value) ||
            (round % 10 == 0 && !doubles_in_a_region(value)) ||
            (round % 50 == 0 && !doubles_a_column(value)))
            return strdup(gemmd_error());
    }
    return NULL;
}

START_TEST(threads_share_a_connection)
{
    connection = connection_open(&shared_daemon, _i % TRANSPORT_COUNT);
    weight = resident_scalar(connection, 3);
    int fd; /* With it, the background thread competes for the link as well. */
    if (_i >= TRANSPORT_COUNT)
        assert_ok(gemmd_fd(connection, &fd));
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, &numbers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        require(!failure, "thread %d went wrong: %s", i, (char *)failure);
    }
    gemmd_close(connection);
}
END_TEST

static void expect_success(pid_t child)
{
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

/* Gives the connection's descriptor, once its background thread has been seen to run. */
static int start_background(void)
{
    int fd;
    float a = 1, d = 0;
    const gemmd_problem problem = doubling(scalar(&a), scalar(&d));
    gemmd_call *call;
    assert_ok(gemmd_fd(connection, &fd));
    assert_ok(gemmd_matmul(connection, &problem, 1, &call));
    ck_assert_int_eq(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
    gemmd_call_free(call);
    return fd;
}

/* Gives the number of the first thing that is wrong, or 0. */
static int check_child(gemmd_view anonymous, float *region, gemmd_call *parents_call)
{
    float d = 0;
    const gemmd_problem stale = doubling(anonymous, scalar(&d));
    if (gemmd_call_wait(parents_call, 0) == GEMMD_PENDING || gemmd_next_ended(connection))
        return 1;
    if (!doubles_to(connection, weight, 6))
        return 2;
    if (gemmd_matmul(connection, &stale, 1, NULL) != GEMMD_STALE)
        return 3;
    if (!doubles_to(connection, scalar(region), 14))
        return 4;
    *region = 100;
    if (gemmd_free(connection, region) || gemmd_tensor_close(connection, anonymous.tensor))
        return 5;
    gemmd_close(connection);
    return 0;
}

START_TEST(a_child_has_the_sets_and_leaves_the_rest_to_its_parent)
{
    connection = connection_open(&shared_daemon, _i);
    weight = named_scalar(connection, "weight", 3);
    const gemmd_view anonymous = resident_scalar(connection, 5);
    void *region;
    const int fd = start_background();
    assert_ok(gemmd_alloc(connection, sizeof(float), &region));
    *(float *)region = 7;
    float d = 0;
    const gemmd_problem problem = doubling(anonymous, scalar(&d));
    gemmd_call *call;
    assert_ok(gemmd_matmul(connection, &problem, 1, &call));

    const pid_t child = fork();
    if (child == 0)
        _exit(check_child(anonymous, region, call));
    expect_success(child);
    ck_assert_int_eq(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
    ck_assert_ptr_eq(gemmd_next_ended(connection), call);
    ck_assert_float_eq(d, 10);
    ck_assert(doubles_to(connection, anonymous, 10) && doubles_to(connection, scalar(region), 14));
    gemmd_close(connection);
}
END_TEST

static void *work_until_stopped(void *succeeded)
{
    working++;
    while (!stopping)
        *(bool *)succeeded &= doubles_to(connection, weight, 6);
    return NULL;
}

START_TEST(a_fork_may_come_while_other_threads_are_in_the_library)
{
    connection = connection_open(&shared_daemon, _i);
    weight = named_scalar(connection, "weight", 3);
    start_background();
    pthread_t threads[2];
    bool succeeded[2] = {true, true};
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work_until_stopped, &succeeded[i]), 0);
    for (int turn = 0; working < 2;)
        ck_assert(test_pause(&turn));
    for (int round = 0; round < 20; round++) {
        const pid_t child = fork();
        if (child == 0) {
            const bool right = doubles_to(connection, weight, 6);
            gemmd_close(connection);
            _exit(!right);
        }
        expect_success(child);
    }
    stopping = true;
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        ck_assert(succeeded[i]);
    }
    gemmd_close(connection);
}
END_TEST

static int count_entries(const char *path)
{
    DIR *directory = opendir(path);
    require(directory, "cannot list %s", path);
    int count = 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

START_TEST(a_thousand_connections_cost_a_descriptor_each_and_no_thread)
{
    static gemmd *crowd[CROWD];
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    const int descriptors = count_entries("/proc/self/fd");
    const int threads = count_entries("/proc/self/task");
    for (int i = 0; i < CROWD; i++)
        crowd[i] = connection_open(&shared_daemon, TRANSPORT_RINGS);
    for (int i = 0; i < CROWD; i++)
        require(is_working(crowd[i]), "connection %d: %s", i, gemmd_error());
    ck_assert_int_le(count_entries("/proc/self/fd"), descriptors + CROWD + 1);
    ck_assert_int_eq(count_entries("/proc/self/task"), threads);
    for (int i = 0; i < CROWD; i++)
        gemmd_close(crowd[i]);
    ck_assert_int_eq(count_entries("/proc/self/fd"), descriptors);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("library threads");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_loop_test(cases, threads_share_a_connection, 0, 2 * TRANSPORT_COUNT);
    tcase_add_loop_test(cases, a_child_has_the_sets_and_leaves_the_rest_to_its_parent, 0,
                        FORKED_TRANSPORTS);
    tcase_add_loop_test(cases, a_fork_may_come_while_other_threads_are_in_the_library, 0,
                        FORKED_TRANSPORTS);
    tcase_add_test(cases, a_thousand_connections_cost_a_descriptor_each_and_no_thread);
    return suite;
}
