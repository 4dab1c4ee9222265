/* What an operator asks of a running daemon. */
#include <limits.h>
#include <string.h>

#include "client/lib/api/set.h"
#include "client/lib/api/submit.h"

struct order {
    Gemmd__Wire__Request__BodyCase kind;
    const char *name, *path;
    uint64_t session;
    char **json;
};

static enum status read_sessions(struct request *request, const Gemmd__Wire__Result *result,
                                 struct error *error)
{
    char **json = request->context;
    return (*json = strdup(result->sessions_json)) ? STATUS_OK : out_of_memory(error);
}

/* The caller's texts may be gone before the request is sent. False without memory. */
static bool copy_text(struct request *request, const char *text, ProtobufCBinaryData *field)
{
    const size_t length = text ? strlen(text) : 0;
    *field = (ProtobufCBinaryData){length, length ? request_allocate(request, length) : NULL};
    if (field->data)
        memcpy(field->data, text, length);
    return field->data || length == 0;
}

static void fill(struct request *request, const struct order *order, ProtobufCBinaryData name,
                 ProtobufCBinaryData path)
{
    request->needs = NEEDS_OPERATORS;
    switch (order->kind) {
    case GEMMD__WIRE__REQUEST__BODY_SET_LOAD:
        request_set_body(request, set_load, SET_LOAD)->name = name;
        request->body.set_load.path = path;
        break;
    case GEMMD__WIRE__REQUEST__BODY_SET_UNLOAD:
        request_set_body(request, set_unload, SET_UNLOAD)->name = name;
        break;
    case GEMMD__WIRE__REQUEST__BODY_SET_WARM:
        request_set_body(request, set_warm, SET_WARM)->name = name;
        break;
    case GEMMD__WIRE__REQUEST__BODY_SESSION_END:
        request_set_body(request, session_end, SESSION_END)->session = order->session;
        break;
    default:
        request_set_body(request, session_list, SESSION_LIST);
        request->read_result = read_sessions;
        request->context = order->json;
    }
}

static enum status submit(gemmd *connection, const struct order *order, gemmd_call **call,
                          struct error *error)
{
    ProtobufCBinaryData name, path;
    if (order->name && set_name_field(order->name, strlen(order->name), &name, error))
        return STATUS_INVALID;
    if (order->path && strlen(order->path) >= PATH_MAX)
        return failure(error, STATUS_INVALID, "a path has at most %d bytes", PATH_MAX - 1);
    struct request *request = submit_request(connection, 0);
    if (!request)
        return out_of_memory(error);
    if (!copy_text(request, order->name, &name) || !copy_text(request, order->path, &path)) {
        (void)out_of_memory(error);
        request_end(request, error);
        return STATUS_NO_MEMORY;
    }
    fill(request, order, name, path);
    return submit_one(connection, request, call, error);
}

static gemmd_status give(gemmd *connection, struct order order, gemmd_call **call)
{
    API_REQUIRE(connection);
    struct error error;
    connection_enter(connection);
    return connection_leave(connection, submit(connection, &order, call, &error), &error);
}

gemmd_status gemmd_set_load(gemmd *connection, const char *name, const char *path,
                            gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(name);
    API_REQUIRE(path);
    return give(connection,
                (struct order){GEMMD__WIRE__REQUEST__BODY_SET_LOAD, .name = name, .path = path},
                call);
}

gemmd_status gemmd_set_unload(gemmd *connection, const char *name, gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(name);
    return give(connection, (struct order){GEMMD__WIRE__REQUEST__BODY_SET_UNLOAD, .name = name},
                call);
}

gemmd_status gemmd_set_warm(gemmd *connection, const char *name, gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(name);
    return give(connection, (struct order){GEMMD__WIRE__REQUEST__BODY_SET_WARM, .name = name},
                call);
}

gemmd_status gemmd_session_list(gemmd *connection, char **json)
{
    API_REQUIRE(json);
    *json = NULL;
    return give(connection, (struct order){GEMMD__WIRE__REQUEST__BODY_SESSION_LIST, .json = json},
                NULL);
}

gemmd_status gemmd_session_end(gemmd *connection, uint64_t session)
{
    return give(connection,
                (struct order){GEMMD__WIRE__REQUEST__BODY_SESSION_END, .session = session}, NULL);
}
