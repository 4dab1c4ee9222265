/* The daemon is killed during appends, again and again, and the set grows from what each kill left.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/host.h"
#include "tests/support/connection.h"

enum {
    KILLS = 200,
    APPENDS = 4, /* In flight at each kill. */
    TENSORS = 2,
    WIDTH = 3,
    LONG_ROWS = 8000, /* Several writes, and several checksums. */
    SHORT_ROWS = 50,
    MOST_ROWS = KILLS * APPENDS * (LONG_ROWS / 16 + SHORT_ROWS) + LONG_ROWS
};

static const char *const tensor_names[TENSORS] = {"a", "b"};

/* The appends that are stored, and after them those in flight. */
static struct history {
    int count;
    int64_t ends[KILLS * APPENDS + 1][TENSORS]; /* The rows after so many appends. */
    int32_t values[TENSORS][MOST_ROWS][WIDTH];
} history;

static unsigned seed = 1;

/* One that was lost is never sent again, so what is left of it cannot pass for its successor. */
static gemmd_call *start_append(gemmd *connection, int index)
{
    gemmd_array arrays[TENSORS];
    int64_t shapes[TENSORS][2];
    for (int t = 0; t < TENSORS; t++) {
        const int64_t first = history.ends[index][t];
        const int64_t rows = index % 16 == 5 + t ? LONG_ROWS : 1 + rand_r(&seed) % SHORT_ROWS;
        history.ends[index + 1][t] = first + rows;
        for (int64_t i = 0; i < rows * WIDTH; i++)
            history.values[t][first + i / WIDTH][i % WIDTH] = rand_r(&seed);
        shapes[t][0] = rows;
        shapes[t][1] = WIDTH;
        arrays[t] = (gemmd_array){.size = sizeof *arrays,
                                  .name = tensor_names[t],
                                  .type = GEMMD_INT32,
                                  .rank = 2,
                                  .shape = shapes[t],
                                  .data = history.values[t][first]};
    }
    gemmd_call *call;
    assert_ok(gemmd_set_append(connection, "log", NULL, arrays, TENSORS, 0, NULL, &call));
    return call;
}

/* The kill comes after some acknowledgements, and then at a random point of about the time that an
 * append takes here. Gives the number that were acknowledged. */
static int kill_during_appends(struct test_daemon *daemon, gemmd *connection, int round)
{
    static double append_s;
    gemmd_call *calls[APPENDS];
    const double start_s = host_now_s();
    const int awaited = (round + 1) % APPENDS;
    for (int i = 0; i < APPENDS; i++)
        calls[i] = start_append(connection, history.count + i);
    if (awaited) {
        assert_ok(gemmd_call_wait(calls[awaited - 1], -1));
        append_s = (host_now_s() - start_s) / awaited;
    }
    const double kill_s = host_now_s() + append_s * rand_r(&seed) / RAND_MAX;
    while (host_now_s() < kill_s && gemmd_call_wait(calls[awaited], 0) == GEMMD_PENDING)
        continue;
    ck_assert_int_eq(daemon_end(daemon, SIGKILL), 128 + SIGKILL);

    int acknowledged = 0;
    for (int i = 0; i < APPENDS; i++) {
        const gemmd_status status = gemmd_call_wait(calls[i], -1);
        ck_assert_msg(status == GEMMD_OK || status == GEMMD_DISCONNECTED, "%s", gemmd_error());
        acknowledged = status == GEMMD_OK ? i + 1 : acknowledged;
    }
    return acknowledged;
}

/* Checks that the tensor is a start of its history, and gives its rows. */
static int64_t stored_rows(gemmd *connection, gemmd_set set, int t)
{
    static int32_t got[MOST_ROWS][WIDTH];
    gemmd_tensor tensor;
    gemmd_array array = GEMMD_ARRAY_INIT;
    assert_ok(gemmd_set_tensor(connection, set, tensor_names[t], &tensor));
    assert_ok(gemmd_tensor_describe(connection, tensor, &array));
    ck_assert(array.rank == 2 && array.shape[0] <= MOST_ROWS && array.shape[1] == WIDTH);
    const size_t size_bytes = (size_t)array.shape[0] * sizeof *got;
    assert_ok(gemmd_tensor_read(connection, tensor, 0, got, size_bytes, NULL));
    ck_assert(memcmp(got, history.values[t], size_bytes) == 0);
    return array.shape[0];
}

/* How many of the appends in flight the set has, each whole and in both tensors. */
static int stored_appends(gemmd *connection)
{
    gemmd_set set;
    int64_t rows[TENSORS];
    assert_ok(gemmd_set_open(connection, "log", NULL, &set));
    for (int t = 0; t < TENSORS; t++)
        rows[t] = stored_rows(connection, set, t);
    int count = 0;
    while (count <= APPENDS && memcmp(rows, history.ends[history.count + count], sizeof rows) != 0)
        count++;
    ck_assert_msg(count <= APPENDS, "no append ends at %ld and %ld rows", rows[0], rows[1]);
    return count;
}

START_TEST(no_kill_loses_or_halves_an_append)
{
    struct test_daemon daemon;
    int acknowledgements = 0;
    daemon_start(&daemon, &(struct daemon_options){.device = "cpu", .durable = true});
    gemmd *connection = connection_open(&daemon, TRANSPORT_RINGS);
    for (int round = 0; round < KILLS; round++) {
        const int acknowledged = kill_during_appends(&daemon, connection, round);
        gemmd_close(connection);
        daemon_restart(&daemon);
        connection = connection_open(&daemon, TRANSPORT_RINGS);
        const int stored = stored_appends(connection);
        ck_assert_int_ge(stored, acknowledged);
        history.count += stored;
        acknowledgements += acknowledged;
    }
    printf("%d kills; of %d appends, %d acknowledged and %d more stored\n", KILLS, KILLS * APPENDS,
           acknowledgements, history.count - acknowledgements);
    ck_assert(acknowledgements > 0 && history.count < KILLS * APPENDS);
    gemmd_close(connection);
    daemon_stop(&daemon);
}

Suite *test_suite(void)
{
    if (test_device_is_gpu())
        test_skip_program("the store is the same on every device");
    Suite *suite = suite_create("append_durability");
    tcase_add_test(private_daemon_cases(suite), no_kill_loses_or_halves_an_append);
    return suite;
}
