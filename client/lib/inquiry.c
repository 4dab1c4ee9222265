/* Questions about the daemon itself. */
#include <string.h>

#include "client/lib/call.h"
#include "client/lib/session.h"

static enum status read_info(struct request *request, const Gemmd__Wire__Result *result,
                             struct error *error)
{
    (void)result;
    (void)error;
    if (request->context)
        api_fill_struct(request->context, &request->connection->session->info, sizeof(gemmd_info));
    return STATUS_OK;
}

static enum status ping(struct gemmd *connection, gemmd_info *info, struct error *error)
{
    if (info && api_check_struct(info, sizeof *info, "gemmd_info", error))
        return error->status;
    struct request *request = request_create(connection, 0);
    if (!request)
        return out_of_memory(error);
    request_set_body(request, ping, PING);
    request->read_result = read_info;
    request->context = info;
    return call_run(request, NULL, error);
}

gemmd_status gemmd_ping(gemmd *connection, gemmd_info *info)
{
    API_REQUIRE(connection);
    struct error error;
    enum status status = connection_enter(connection, &error);
    if (!status)
        status = ping(connection, info, &error);
    return connection_leave(connection, status, &error);
}

static enum status read_stats(struct request *request, const Gemmd__Wire__Result *result,
                              struct error *error)
{
    char **json = request->context;
    *json = strdup(result->stats_json);
    return *json ? STATUS_OK : out_of_memory(error);
}

static enum status fetch_stats(struct gemmd *connection, char **json, struct error *error)
{
    struct request *request = request_create(connection, 0);
    if (!request)
        return out_of_memory(error);
    request_set_body(request, stats, STATS);
    request->read_result = read_stats;
    request->context = json;
    return call_run(request, NULL, error);
}

gemmd_status gemmd_stats(gemmd *connection, char **json)
{
    API_REQUIRE(connection);
    API_REQUIRE(json);
    *json = NULL;
    struct error error;
    enum status status = connection_enter(connection, &error);
    if (!status)
        status = fetch_stats(connection, json, &error);
    return connection_leave(connection, status, &error);
}
