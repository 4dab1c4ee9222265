/* Connections to a test's daemon, and its stats. What goes wrong fails the test. */
#ifndef TESTS_SUPPORT_CONNECTION_H
#define TESTS_SUPPORT_CONNECTION_H

#include <jansson.h>

#include "client/include/gemmd.h"
#include "tests/support/daemon.h"

enum transport {
    TRANSPORT_RINGS,
    TRANSPORT_IPC, /* ZeroMQ, with no shared memory. */
    TRANSPORT_TCP,
    TRANSPORT_COUNT
};

/* Its timeout is generous, for a loaded host. */
gemmd_options connection_options(const struct test_daemon *daemon, enum transport transport);
gemmd *connection_open(const struct test_daemon *daemon, enum transport transport);

/* Expect a status; and of a failure, a message that holds `text`, which may not be empty. */
#define assert_ok(call) assert_fails(call, GEMMD_OK, "")
#define assert_fails(call, status, text) assert_status_at(__FILE__, __LINE__, call, status, text)
void assert_status_at(const char *file, int line, gemmd_status got, gemmd_status expected,
                      const char *text);

/* The caller passes it to json_decref. */
json_t *stats_read(gemmd *connection);

/* A path is keys and array indexes, such as "devices.0.launches". In an array, a key picks the
 * element with that name: "tenants.anonymous.problems". stats_find gives NULL where there is none.
 */
json_t *stats_find(json_t *stats, const char *path);
int64_t stats_number(gemmd *connection, const char *path);

/* Waits until the number is `value`. */
void stats_await(gemmd *connection, const char *path, int64_t value);

#endif
