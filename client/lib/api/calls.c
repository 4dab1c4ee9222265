/* What the caller can do with a call. */
#include "client/lib/api/submit.h"

gemmd_status gemmd_call_wait(gemmd_call *call, int timeout_ms)
{
    API_REQUIRE(call);
    const uint64_t deadline_ns =
        timeout_ms < 0 ? NEVER : host_now_ns() + (uint64_t)timeout_ms * MILLISECOND_NS;
    gemmd *connection = connection_of(call);
    connection_lock(connection);
    if (!submit_wait(call, deadline_ns)) {
        connection_unlock(connection);
        return GEMMD_PENDING;
    }
    call_silence(call);
    struct error error;
    return connection_leave(connection, call_outcome(call, call->first_failure, &error), &error);
}

gemmd_status gemmd_call_status(gemmd_call *call, size_t index)
{
    API_REQUIRE(call);
    struct error error;
    if (index >= call->outcome_count)
        return report(failure(&error, STATUS_INVALID, "there is no problem %zu in a call of %zu",
                              index, call->outcome_count),
                      &error);
    gemmd *connection = connection_of(call);
    connection_lock(connection);
    if (call->outcomes[index].pending)
        wait_advance(connection_gate(connection));
    if (call->outcomes[index].pending) {
        connection_unlock(connection);
        return GEMMD_PENDING;
    }
    return connection_leave(connection, call_outcome(call, index, &error), &error);
}

void gemmd_call_progress(gemmd_call *call, uint64_t *done_bytes, uint64_t *total_bytes)
{
    if (!call)
        return;
    connection_lock(connection_of(call));
    if (done_bytes)
        *done_bytes = call->done_bytes;
    if (total_bytes)
        *total_bytes = call->total_bytes;
    connection_unlock(connection_of(call));
}

static void cancel(gemmd_call *call)
{
    if (call_has_ended(call))
        return;
    courier_cancel(connection_courier(connection_of(call)), call);
    wait_send(connection_gate(connection_of(call)));
}

void gemmd_call_cancel(gemmd_call *call)
{
    if (!call)
        return;
    connection_lock(connection_of(call));
    cancel(call);
    connection_unlock(connection_of(call));
}

void gemmd_call_free(gemmd_call *call)
{
    if (!call)
        return;
    gemmd *connection = connection_of(call);
    connection_lock(connection);
    call_silence(call);
    cancel(call);
    submit_wait(call, NEVER);
    call_destroy(call);
    connection_unlock(connection);
}

void gemmd_call_set_context(gemmd_call *call, void *context)
{
    if (call)
        call->context = context;
}

void *gemmd_call_context(gemmd_call *call)
{
    return call ? call->context : NULL;
}

gemmd_status gemmd_fd(gemmd *connection, int *fd)
{
    API_REQUIRE(connection);
    API_REQUIRE(fd);
    struct error error;
    connection_lock(connection);
    enum status status = connection_start_background(connection, &error);
    if (!status)
        status = calls_open_descriptor(connection_calls(connection), &error);
    *fd = connection_calls(connection)->ended_fd;
    return connection_leave(connection, status, &error);
}

gemmd_call *gemmd_next_ended(gemmd *connection)
{
    if (!connection)
        return NULL;
    const struct list *ended = &connection_calls(connection)->ended;
    connection_lock(connection);
    if (list_is_empty(ended))
        wait_advance(connection_gate(connection));
    gemmd_call *call = list_first(ended, struct gemmd_call, ended_node);
    if (call)
        call_silence(call);
    connection_unlock(connection);
    return call;
}
