/* Connecting to a daemon, and questions about the daemon itself. */
#include <string.h>

#include "client/lib/api/sized.h"
#include "client/lib/api/submit.h"

gemmd_status gemmd_connect(const gemmd_options *options, gemmd **connection)
{
    API_REQUIRE(connection);
    struct error error;
    gemmd *created = *connection = NULL;
    enum status status = connection_create(options, &created, &error);
    if (status)
        return report(status, &error);
    connection_lock(created);
    status = submit_await_session(created, &error);
    if (!status && session_has_lease(connection_courier(created)->session))
        status = connection_start_background(created, &error);
    connection_unlock(created);
    if (status)
        connection_destroy(created);
    else
        *connection = created;
    return report(status, &error);
}

void gemmd_close(gemmd *connection)
{
    if (connection)
        connection_destroy(connection);
}

static enum status read_info(struct request *request, const Gemmd__Wire__Result *result,
                             struct error *error)
{
    const struct courier *courier = connection_courier(connection_of(request->call));
    (void)result;
    (void)error;
    if (request->context)
        sized_fill(&sized_info, request->context, session_info(courier->session));
    return STATUS_OK;
}

static enum status ping(gemmd *connection, gemmd_info *info, struct error *error)
{
    if (info && sized_check(&sized_info, info, error))
        return error->status;
    struct request *request = submit_request(connection, 0);
    if (!request)
        return out_of_memory(error);
    request_set_body(request, ping, PING);
    request->read_result = read_info;
    request->context = info;
    return submit_one(connection, request, NULL, error);
}

gemmd_status gemmd_ping(gemmd *connection, gemmd_info *info)
{
    API_REQUIRE(connection);
    struct error error;
    connection_enter(connection);
    return connection_leave(connection, ping(connection, info, &error), &error);
}

static enum status read_stats(struct request *request, const Gemmd__Wire__Result *result,
                              struct error *error)
{
    char **json = request->context;
    *json = strdup(result->stats_json);
    return *json ? STATUS_OK : out_of_memory(error);
}

static enum status fetch_stats(gemmd *connection, char **json, struct error *error)
{
    struct request *request = submit_request(connection, 0);
    if (!request)
        return out_of_memory(error);
    request_set_body(request, stats, STATS);
    request->read_result = read_stats;
    request->context = json;
    return submit_one(connection, request, NULL, error);
}

gemmd_status gemmd_stats(gemmd *connection, char **json)
{
    API_REQUIRE(connection);
    API_REQUIRE(json);
    *json = NULL;
    struct error error;
    connection_enter(connection);
    return connection_leave(connection, fetch_stats(connection, json, &error), &error);
}
