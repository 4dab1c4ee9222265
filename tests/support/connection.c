#include "tests/support/connection.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

gemmd_options connection_options(const struct test_daemon *daemon, enum transport transport)
{
    gemmd_options options = GEMMD_OPTIONS_INIT;
    options.endpoint = transport == TRANSPORT_TCP ? daemon->tcp : daemon->ipc;
    options.flags = transport == TRANSPORT_IPC ? GEMMD_NO_SHARED_MEMORY : 0;
    options.timeout_ms = 60000;
    return options;
}

gemmd *connection_open(const struct test_daemon *daemon, enum transport transport)
{
    const gemmd_options options = connection_options(daemon, transport);
    gemmd *connection;
    gemmd_info info = GEMMD_INFO_INIT;
    assert_ok(gemmd_connect(&options, &connection));
    assert_ok(gemmd_ping(connection, &info));
    ck_assert_int_eq(info.shared_memory, transport == TRANSPORT_RINGS);
    return connection;
}

void assert_status_at(const char *file, int line, gemmd_status got, gemmd_status expected,
                      const char *text)
{
    require(expected <= GEMMD_OK || *text, "%s:%d: say which failure is expected", file, line);
    const char *message = got > GEMMD_OK ? gemmd_error() : "";
    require(got == expected && strstr(message, text), "%s:%d: expected %s \"%s\", got %s \"%s\"",
            file, line, gemmd_status_name(expected), text, gemmd_status_name(got), message);
}

json_t *stats_read(gemmd *connection)
{
    char *text;
    json_error_t error;
    assert_ok(gemmd_stats(connection, &text));
    json_t *stats = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    require(stats, "the stats are not JSON: %s", error.text);
    free(text);
    return stats;
}

static json_t *find_child(json_t *parent, const char *key, size_t length)
{
    if (!json_is_array(parent))
        return json_object_getn(parent, key, length);
    if (strspn(key, "0123456789") == length)
        return json_array_get(parent, strtoul(key, NULL, 10));
    for (size_t i = 0; i < json_array_size(parent); i++) {
        const json_t *name = json_object_get(json_array_get(parent, i), "name");
        if (json_string_length(name) == length && memcmp(json_string_value(name), key, length) == 0)
            return json_array_get(parent, i);
    }
    return NULL;
}

json_t *stats_find(json_t *stats, const char *path)
{
    while (stats && *path) {
        const size_t length = strcspn(path, ".");
        stats = find_child(stats, path, length);
        path += length + (path[length] == '.');
    }
    return stats;
}

int64_t stats_number(gemmd *connection, const char *path)
{
    json_t *stats = stats_read(connection);
    const json_t *number = stats_find(stats, path);
    require(json_is_number(number), "the stats have no number at %s", path);
    const int64_t value = (int64_t)json_number_value(number);
    json_decref(stats);
    return value;
}

void stats_await(gemmd *connection, const char *path, int64_t value)
{
    int turn = 0;
    for (int64_t now; (now = stats_number(connection, path)) != value;)
        require(test_pause(&turn), "%s stays at %" PRId64 ", not %" PRId64, path, now, value);
}
