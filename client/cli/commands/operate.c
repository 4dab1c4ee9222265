/* load, unload, warm, sessions and end. */
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/calls/library.h"
#include "client/cli/commands/commands.h"
#include "client/cli/terminal/figure.h"

enum status command_load(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    const char *path = arguments->operands[2];
    char folder[PATH_MAX], joined[PATH_MAX];
    if (path[0] != '/') {
        if (!getcwd(folder, sizeof folder))
            return failure(error, STATUS_INVALID, "cannot name this folder: %s", strerror(errno));
        if (snprintf(joined, sizeof joined, "%s/%s", folder, path) >= PATH_MAX)
            return failure(error, STATUS_INVALID, "the path is too long");
        path = joined;
    }
    return library_check(gemmd_set_load(connection, arguments->operands[1], path, NULL), error);
}

enum status command_unload(const struct arguments *arguments, gemmd *connection,
                           struct error *error)
{
    return library_check(gemmd_set_unload(connection, arguments->operands[1], NULL), error);
}

enum status command_warm(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    return library_check(gemmd_set_warm(connection, arguments->operands[1], NULL), error);
}

static double number_of(const json_t *session, const char *key)
{
    return json_number_value(json_object_get(session, key));
}

static const char *text_of(const json_t *session, const char *key)
{
    const char *text = json_string_value(json_object_get(session, key));
    return input_quotable(text ? text : "");
}

static void print_sessions(const json_t *sessions)
{
    printf("%7s %6s %8s %10s %10s %10s %11s  %-24s %s\n", "SESSION", "DEVICE", "REQUESTS",
           "TENSORS", "REGIONS", "IN FLIGHT", "DEVICE TIME", "FROM", "TENANT");
    for (size_t i = 0; i < json_array_size(sessions); i++) {
        const json_t *session = json_array_get(sessions, i);
        printf("%7.0f %6.0f %8.0f %10s %10s %10s %11s  %-24s %s\n", number_of(session, "session"),
               number_of(session, "device"), number_of(session, "open_requests"),
               figure_bytes(number_of(session, "tensor_bytes")).text,
               figure_bytes(number_of(session, "region_bytes")).text,
               figure_bytes(number_of(session, "flight_bytes")).text,
               figure_seconds(number_of(session, "device_seconds")).text,
               text_of(session, "origin"), text_of(session, "tenant"));
    }
}

enum status command_sessions(const struct arguments *arguments, gemmd *connection,
                             struct error *error)
{
    char *text;
    const enum status status = library_check(gemmd_session_list(connection, &text), error);
    if (status)
        return status;
    json_t *sessions = json_loads(text, 0, NULL);
    free(text);
    if (!sessions)
        return failure(error, STATUS_INVALID, "the daemon's list of sessions is not JSON");
    if (arguments_text(arguments, FLAG_JSON)) {
        json_dumpf(sessions, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else {
        print_sessions(sessions);
    }
    json_decref(sessions);
    return STATUS_OK;
}

enum status command_end(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    const char *text = arguments->operands[1];
    const size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 19 || text[digits])
        return failure(error, STATUS_INVALID, "'%s' is not a number from 'gemmctl sessions'",
                       input_quotable(text));
    return library_check(gemmd_session_end(connection, strtoull(text, NULL, 10)), error);
}
