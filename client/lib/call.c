#include "client/lib/call.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/lib/session.h"
#include "client/lib/wait.h"

enum {
    MAX_QUEUED = 1024,
    SEND_EVERY =
        64 /* Requests of a long call, so that the daemon starts while the rest are made. */
};

struct outcome {
    uint32_t pending;
    enum status status;
    char *message; /* NULL if there was no memory for it. */
};

struct gemmd_call {
    struct list node, ended_node; /* In the connection's calls and ended_calls. */
    struct gemmd *connection;
    bool announce;  /* Whether gemmd_next_ended is to give it. */
    size_t pending; /* Its requests, and one more until call_finish. */
    uint64_t done_bytes, total_bytes;
    size_t first_failure; /* outcome_count for none. */
    size_t outcome_count;
    struct outcome outcomes[];
};

/* ---- The descriptor is readable exactly while ended_calls has a call */

static void announce(struct gemmd_call *call)
{
    struct gemmd *connection = call->connection;
    if (connection->ended_fd >= 0 && list_is_empty(&connection->ended_calls))
        eventfd_write(connection->ended_fd, 1);
    list_append(&connection->ended_calls, &call->ended_node);
}

static void withdraw(struct gemmd_call *call)
{
    struct gemmd *connection = call->connection;
    call->announce = false;
    if (!list_is_linked(&call->ended_node))
        return;
    list_remove(&call->ended_node);
    eventfd_t count;
    if (connection->ended_fd >= 0 && list_is_empty(&connection->ended_calls))
        eventfd_read(connection->ended_fd, &count);
}

static enum status open_descriptor(struct gemmd *connection, struct error *error)
{
    if (connection->ended_fd < 0)
        connection->ended_fd =
            eventfd(!list_is_empty(&connection->ended_calls), EFD_CLOEXEC | EFD_NONBLOCK);
    if (connection->ended_fd < 0)
        return failure(error, STATUS_NO_MEMORY, "cannot make a descriptor: %s", strerror(errno));
    return STATUS_OK;
}

void calls_disown(struct gemmd *connection)
{
    const int fresh = connection->ended_fd >= 0 ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (fresh >= 0) {
        dup3(fresh, connection->ended_fd, O_CLOEXEC);
        close(fresh);
    } else if (connection->ended_fd >= 0) {
        close(connection->ended_fd);
        connection->ended_fd = -1;
    }
    list_for_each(struct gemmd_call, call, &connection->calls, node)
        withdraw(call);
}

/* ---- Making a call */

struct gemmd_call *call_create(struct gemmd *connection, size_t outcome_count)
{
    if (outcome_count > PTRDIFF_MAX / 2 / sizeof(struct outcome))
        return NULL;
    struct gemmd_call *call = malloc(sizeof *call + outcome_count * sizeof(struct outcome));
    if (!call)
        return NULL;
    *call = (struct gemmd_call){.connection = connection,
                                .pending = 1,
                                .first_failure = outcome_count,
                                .outcome_count = outcome_count};
    memset(call->outcomes, 0, outcome_count * sizeof(struct outcome));
    list_init(&call->ended_node);
    list_append(&connection->calls, &call->node);
    return call;
}

static void call_destroy(struct gemmd_call *call)
{
    withdraw(call);
    list_remove(&call->node);
    for (size_t i = call->first_failure; i < call->outcome_count; i++)
        free(call->outcomes[i].message);
    free(call);
}

void calls_fini(struct gemmd *connection)
{
    list_for_each(struct gemmd_call, call, &connection->calls, node)
        call_destroy(call);
    if (connection->ended_fd >= 0)
        close(connection->ended_fd);
    connection->ended_fd = -1;
}

static bool has_room(const void *subject)
{
    const struct gemmd *connection = subject;
    return !connection->session || connection->session->queued_count < MAX_QUEUED;
}

enum status call_make_room(struct gemmd *connection, uint64_t generation, struct error *error)
{
    if (connection->session && connection->session->queued_count % SEND_EVERY == SEND_EVERY - 1)
        wait_send(connection);
    if (!has_room(connection))
        wait_until(connection, has_room, connection, NEVER);
    return connection_check(connection, generation, error);
}

void call_add(struct gemmd_call *call, size_t index, struct request *request)
{
    request->call = call;
    request->index = index;
    call->outcomes[index].pending++;
    call->pending++;
    call->total_bytes += request->input_bytes + request->output_bytes;
    call->connection->awaited_requests++;
    session_submit(call->connection->session, request, REQUEST_LAST);
}

void call_fail(struct gemmd_call *call, size_t index, const struct error *error)
{
    struct outcome *outcome = &call->outcomes[index];
    if (outcome->status)
        return;
    outcome->status = error->status;
    outcome->message = strdup(error->message);
    call->first_failure = least(call->first_failure, index);
}

void call_count_bytes(const struct request *request, uint64_t size_bytes)
{
    if (request->call)
        request->call->done_bytes += size_bytes;
}

static void count_down(struct gemmd_call *call)
{
    if (--call->pending == 0 && call->announce)
        announce(call);
}

void call_remove(const struct request *request, const struct error *error)
{
    if (error)
        call_fail(request->call, request->index, error);
    request->call->outcomes[request->index].pending--;
    request->connection->awaited_requests--;
    count_down(request->call);
}

/* ---- Its end */

static bool has_ended(const void *subject)
{
    return ((const struct gemmd_call *)subject)->pending == 0;
}

static enum status read_outcome(const struct gemmd_call *call, size_t index, struct error *error)
{
    if (index == call->outcome_count || !call->outcomes[index].status)
        return STATUS_OK;
    const struct outcome *outcome = &call->outcomes[index];
    const char *message = outcome->message ? outcome->message : status_name(outcome->status);
    if (call->outcome_count > 1)
        return failure(error, outcome->status, "problem %zu: %s", index, message);
    return failure(error, outcome->status, "%s", message);
}

enum status call_finish(struct gemmd_call *call, gemmd_call **handle, struct error *error)
{
    call->announce = handle != NULL;
    count_down(call);
    wait_send(call->connection);
    if (handle) {
        *handle = call;
        return STATUS_OK;
    }
    wait_until(call->connection, has_ended, call, NEVER);
    const enum status status = read_outcome(call, call->first_failure, error);
    call_destroy(call);
    return status;
}

enum status call_run(struct request *request, gemmd_call **handle, struct error *error)
{
    struct gemmd_call *call = call_create(request->connection, 1);
    if (!call) {
        request_destroy(request);
        return out_of_memory(error);
    }
    call_add(call, 0, request);
    return call_finish(call, handle, error);
}

static void cancel(struct gemmd_call *call)
{
    if (has_ended(call) || !call->connection->session)
        return;
    session_cancel(call->connection->session, call);
    wait_send(call->connection);
}

gemmd_status gemmd_call_wait(gemmd_call *call, int timeout_ms)
{
    API_REQUIRE(call);
    const uint64_t deadline_ns =
        timeout_ms < 0 ? NEVER : host_now_ns() + (uint64_t)timeout_ms * MILLISECOND_NS;
    struct gemmd *connection = call->connection;
    connection_lock(connection);
    if (!wait_until(connection, has_ended, call, deadline_ns)) {
        connection_unlock(connection);
        return GEMMD_PENDING;
    }
    withdraw(call);
    struct error error;
    return connection_leave(connection, read_outcome(call, call->first_failure, &error), &error);
}

gemmd_status gemmd_call_status(gemmd_call *call, size_t index)
{
    API_REQUIRE(call);
    struct error error;
    if (index >= call->outcome_count)
        return api_report(failure(&error, STATUS_INVALID,
                                  "there is no problem %zu in a call of %zu", index,
                                  call->outcome_count),
                          &error);
    connection_lock(call->connection);
    if (call->outcomes[index].pending)
        wait_advance(call->connection);
    if (call->outcomes[index].pending) {
        connection_unlock(call->connection);
        return GEMMD_PENDING;
    }
    return connection_leave(call->connection, read_outcome(call, index, &error), &error);
}

void gemmd_call_progress(gemmd_call *call, uint64_t *done_bytes, uint64_t *total_bytes)
{
    if (!call)
        return;
    connection_lock(call->connection);
    if (done_bytes)
        *done_bytes = call->done_bytes;
    if (total_bytes)
        *total_bytes = call->total_bytes;
    connection_unlock(call->connection);
}

void gemmd_call_cancel(gemmd_call *call)
{
    if (!call)
        return;
    connection_lock(call->connection);
    cancel(call);
    connection_unlock(call->connection);
}

void gemmd_call_free(gemmd_call *call)
{
    if (!call)
        return;
    struct gemmd *connection = call->connection;
    connection_lock(connection);
    withdraw(call);
    cancel(call);
    wait_until(connection, has_ended, call, NEVER);
    call_destroy(call);
    connection_unlock(connection);
}

gemmd_status gemmd_fd(gemmd *connection, int *fd)
{
    API_REQUIRE(connection);
    API_REQUIRE(fd);
    struct error error;
    connection_lock(connection);
    enum status status = background_start(connection, &error);
    if (!status)
        status = open_descriptor(connection, &error);
    *fd = connection->ended_fd;
    return connection_leave(connection, status, &error);
}

gemmd_call *gemmd_next_ended(gemmd *connection)
{
    if (!connection)
        return NULL;
    connection_lock(connection);
    if (list_is_empty(&connection->ended_calls))
        wait_advance(connection);
    struct gemmd_call *call = list_first(&connection->ended_calls, struct gemmd_call, ended_node);
    if (call)
        withdraw(call);
    connection_unlock(connection);
    return call;
}
