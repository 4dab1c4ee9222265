/* The daemon is killed during puts, at each step of writing a set, again and again. */
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "tests/support/connection.h"

enum {
    KILLS = 200,
    SETS = 3,
    TENSORS = 3,
    MOST_ELEMENTS = 64 << 10,
    EVENTS_PER_ROUND = SETS * 5, /* At least: create, modify, close, and both ends of a rename. */
};

static const char *const set_names[SETS] = {"first", "second", "third"};
static const char *const tensor_names[TENSORS] = {"a", "b", "c"};

/* Every tensor's length and values follow from its set and the round that put it. */
struct content {
    int64_t length[TENSORS];
    int32_t values[TENSORS][MOST_ELEMENTS];
};

static void content_fill(struct content *content, int set, int round)
{
    unsigned seed = (unsigned)(round * SETS + set);
    for (int t = 0; t < TENSORS; t++) {
        content->length[t] = 1 + rand_r(&seed) % MOST_ELEMENTS;
        content->values[t][0] = round;
        for (int64_t i = 1; i < content->length[t]; i++)
            content->values[t][i] = rand_r(&seed);
    }
}

static gemmd_call *start_put(gemmd *connection, int set, int round)
{
    static struct content contents[SETS];
    struct content *content = &contents[set];
    gemmd_array arrays[TENSORS];
    gemmd_call *call;
    content_fill(content, set, round);
    for (int t = 0; t < TENSORS; t++)
        arrays[t] = (gemmd_array){sizeof *arrays,      tensor_names[t],    GEMMD_INT32, 1,
                                  &content->length[t], content->values[t], NULL,        0};
    assert_ok(gemmd_set_put(connection, set_names[set], arrays, TENSORS, 0, NULL, &call));
    return call;
}

/* The round whose content the set has, whole; 0 when there is no such set. */
static int stored_round(gemmd *connection, int set)
{
    static struct content got, expected;
    gemmd_set handle;
    const gemmd_status status = gemmd_set_open(connection, set_names[set], NULL, &handle);
    if (status == GEMMD_NOT_FOUND)
        return 0;
    assert_ok(status);
    for (int t = 0; t < TENSORS; t++) {
        gemmd_tensor tensor;
        gemmd_array array = GEMMD_ARRAY_INIT;
        assert_ok(gemmd_set_tensor(connection, handle, tensor_names[t], &tensor));
        assert_ok(gemmd_tensor_describe(connection, tensor, &array));
        ck_assert(array.rank == 1 && array.shape[0] <= MOST_ELEMENTS);
        const size_t size_bytes = (size_t)array.shape[0] * sizeof(int32_t);
        assert_ok(gemmd_tensor_read(connection, tensor, 0, got.values[t], size_bytes, NULL));
        if (t == 0)
            content_fill(&expected, set, got.values[0][0]);
        ck_assert_int_eq(array.shape[0], expected.length[t]);
        ck_assert(memcmp(got.values[t], expected.values[t], size_bytes) == 0);
    }
    return got.values[0][0];
}

static void await_events(int watch, int count)
{
    union {
        struct inotify_event event;
        char bytes[4096];
    } buffer;
    while (count > 0) {
        ck_assert_int_eq(poll(&(struct pollfd){watch, POLLIN, 0}, 1, 1000 * TEST_TIMEOUT_S), 1);
        const ssize_t size = read(watch, &buffer, sizeof buffer);
        for (ssize_t at = 0; at < size; count--)
            at += (ssize_t)sizeof buffer.event + ((struct inotify_event *)&buffer.bytes[at])->len;
    }
}

static bool has_file(const struct test_daemon *daemon, const char *pattern)
{
    char path[256];
    glob_t matches;
    snprintf(path, sizeof path, "%s/state/%s", daemon->directory, pattern);
    if (glob(path, 0, NULL, &matches) != 0)
        return false;
    globfree(&matches);
    return true;
}

/* The kill comes at once, after some steps on disk, or straight after an acknowledgement. */
static void kill_during_puts(struct test_daemon *daemon, gemmd *connection, int round,
                             bool acknowledged[SETS])
{
    char folder[128];
    snprintf(folder, sizeof folder, "%s/state/sets", daemon->directory);
    const int watch = inotify_init1(IN_CLOEXEC);
    ck_assert_int_ge(
        inotify_add_watch(watch, folder, IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE), 0);
    gemmd_call *calls[SETS];
    for (int set = 0; set < SETS; set++)
        calls[set] = start_put(connection, set, round);
    const int moment = round % (EVENTS_PER_ROUND + SETS);
    if (moment < EVENTS_PER_ROUND)
        await_events(watch, moment);
    else
        assert_ok(gemmd_call_wait(calls[moment - EVENTS_PER_ROUND], -1));
    ck_assert_int_eq(daemon_end(daemon, SIGKILL), 128 + SIGKILL);
    close(watch);
    for (int set = 0; set < SETS; set++) {
        const gemmd_status status = gemmd_call_wait(calls[set], -1);
        ck_assert_msg(status == GEMMD_OK || status == GEMMD_DISCONNECTED, "%s", gemmd_error());
        acknowledged[set] = status == GEMMD_OK;
    }
}

START_TEST(no_kill_loses_alters_or_halves_a_set)
{
    struct test_daemon daemon;
    int stored[SETS] = {0}, acknowledgements = 0, unanswered_yet_stored = 0, torn_writes = 0;
    daemon_start(&daemon, &(struct daemon_options){.device = "cpu", .durable = true});
    gemmd *connection = connection_open(&daemon, TRANSPORT_RINGS);
    for (int round = 1; round <= KILLS; round++) {
        bool acknowledged[SETS];
        kill_during_puts(&daemon, connection, round, acknowledged);
        gemmd_close(connection);
        torn_writes += has_file(&daemon, "sets/.gemmd-*");

        daemon_restart(&daemon);
        ck_assert(!has_file(&daemon, "sets/.gemmd-*") && !has_file(&daemon, "damaged/*"));
        connection = connection_open(&daemon, TRANSPORT_RINGS);
        for (int set = 0; set < SETS; set++) {
            const int now = stored_round(connection, set);
            ck_assert_msg(now == round || (!acknowledged[set] && now == stored[set]),
                          "after round %d, set %d is that of round %d", round, set, now);
            stored[set] = now;
            acknowledgements += acknowledged[set];
            unanswered_yet_stored += !acknowledged[set] && now == round;
        }
    }
    printf("%d kills, %d of them within a write; of %d puts, %d acknowledged and %d more stored\n",
           KILLS, torn_writes, KILLS * SETS, acknowledgements, unanswered_yet_stored);
    ck_assert(torn_writes > 0 && acknowledgements > 0);
    gemmd_close(connection);
    daemon_stop(&daemon);
}

Suite *test_suite(void)
{
    if (test_device_is_gpu())
        test_skip_program("the store is the same on every device");
    Suite *suite = suite_create("durability");
    tcase_add_test(private_daemon_cases(suite), no_kill_loses_alters_or_halves_a_set);
    return suite;
}
