#include "client/lib/api/submit.h"

enum {
    MAX_QUEUED = 1024,
    SEND_EVERY = 64 /* Requests, so that the daemon starts on a long call while the rest is made. */
};

struct request *submit_request(gemmd *connection, size_t binding_capacity)
{
    return request_create(&connection_queue(connection)->spares, binding_capacity);
}

gemmd_call *submit_begin(gemmd *connection, size_t outcome_count, gemmd_call **given)
{
    gemmd_call *call = call_create(connection_calls(connection), outcome_count, given != NULL);
    if (call)
        courier_begin(connection_courier(connection), call);
    return call;
}

static bool has_room(const void *queue)
{
    return ((const struct queue *)queue)->count < MAX_QUEUED;
}

enum status submit_make_room(gemmd_call *call, struct error *error)
{
    struct gate *gate = connection_gate(connection_of(call));
    const struct queue *queue = &gate->courier->queue;
    if (queue->count % SEND_EVERY == SEND_EVERY - 1)
        wait_send(gate);
    if (!call->announce && !has_room(queue))
        wait_until(gate, has_room, queue, NEVER);
    return courier_check(gate->courier, call->generation, error);
}

void submit_add(gemmd_call *call, size_t index, struct request *request)
{
    request_join(request, call, index);
    queue_add(connection_queue(connection_of(call)), request, QUEUE_LAST);
}

static bool has_ended(const void *call)
{
    return call_has_ended(call);
}

bool submit_wait(gemmd_call *call, uint64_t deadline_ns)
{
    return wait_until(connection_gate(connection_of(call)), has_ended, call, deadline_ns);
}

enum status submit_finish(gemmd_call *call, gemmd_call **given, struct error *error)
{
    call_seal(call);
    wait_send(connection_gate(connection_of(call)));
    if (given) {
        *given = call;
        return STATUS_OK;
    }
    submit_wait(call, NEVER);
    const enum status status = call_outcome(call, call->first_failure, error);
    call_destroy(call);
    return status;
}

enum status submit_one(gemmd *connection, struct request *request, gemmd_call **given,
                       struct error *error)
{
    gemmd_call *call = submit_begin(connection, 1, given);
    if (!call) {
        (void)out_of_memory(error);
        request_end(request, error);
        return STATUS_NO_MEMORY;
    }
    submit_add(call, 0, request);
    return submit_finish(call, given, error);
}

/* A session can end again before this thread wakes. */
enum status submit_await_session(gemmd *connection, struct error *error)
{
    while (!courier_is_connected(connection_courier(connection))) {
        struct request *bodiless = submit_request(connection, 0);
        if (!bodiless)
            return out_of_memory(error);
        if (submit_one(connection, bodiless, NULL, error))
            return error->status;
    }
    return STATUS_OK;
}

enum status submit_close(gemmd *connection, enum handle_kind kind, uint64_t number,
                         struct error *error)
{
    const enum status status = handle_close(connection_handles(connection), kind, number, error);
    wait_send(connection_gate(connection));
    return status;
}
