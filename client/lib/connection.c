#include "client/lib/connection.h"

#include "client/lib/call.h"
#include "client/lib/fork.h"
#include "client/lib/session.h"
#include "client/lib/wait.h"

#define FIRST_PAUSE_NS (2 * MILLISECOND_NS)
#define LONGEST_PAUSE_NS (100 * MILLISECOND_NS)

void connection_lock(struct gemmd *connection)
{
    pthread_mutex_lock(&connection->lock);
}

void connection_unlock(struct gemmd *connection)
{
    wait_hand_over(connection);
    background_update(connection);
    pthread_mutex_unlock(&connection->lock);
}

gemmd_status connection_leave(struct gemmd *connection, enum status status,
                              const struct error *error)
{
    connection_unlock(connection);
    return api_report(status, error);
}

enum status connection_check(const struct gemmd *connection, uint64_t generation,
                             struct error *error)
{
    if (connection->session && connection->generation == generation)
        return STATUS_OK;
    *error = connection->loss;
    return error->status;
}

static bool is_connected(const void *subject)
{
    const struct gemmd *connection = subject;
    return connection->session && connection->session->welcomed;
}

static bool is_settled(const void *subject)
{
    const struct gemmd *connection = subject;
    return !connection->session || connection->session->welcomed;
}

/* Whether less than half of the timeout is left. */
static bool is_late(const struct gemmd *connection, uint64_t deadline_ns)
{
    return host_now_ns() + connection->options.timeout_ns / 2 >= deadline_ns;
}

static enum status open_link(struct gemmd *connection, uint64_t deadline_ns, struct link **link,
                             struct error *error)
{
    const struct options *options = &connection->options;
    if (options->shared_memory && options_ipc_path(options)) {
        const enum status status = link_open_local(options, link, error);
        /* A restarting daemon's sockets appear one by one: do not settle for the slower at once. */
        const bool insist = connection->was_local && !is_late(connection, deadline_ns);
        if (!status || insist)
            return status;
    }
    return link_open_zmq(options, link, error);
}

/* Opens a session, or joins the thread that is opening one. */
static enum status try_session(struct gemmd *connection, uint64_t deadline_ns, struct error *error)
{
    struct link *link = NULL;
    if (!connection->session &&
        (open_link(connection, deadline_ns, &link, error) || session_open(connection, link, error)))
        return error->status;
    if (!wait_until(connection, is_settled, connection, deadline_ns))
        return session_explain_silence(&connection->options, error);
    return connection_check(connection, connection->generation, error);
}

/* A late try that the deadline cuts short says nothing new, so the earlier reason stands. */
static enum status retry_session(struct gemmd *connection, uint64_t deadline_ns,
                                 struct error *error)
{
    const struct error earlier = *error;
    const bool late = is_late(connection, deadline_ns);
    const enum status status = try_session(connection, deadline_ns, error);
    if (late && status == STATUS_DISCONNECTED && host_now_ns() >= deadline_ns)
        *error = earlier;
    return status;
}

/* A daemon that was there may be restarting, and is worth waiting for. */
static enum status find_session(struct gemmd *connection, struct error *error)
{
    const uint64_t deadline_ns = host_now_ns() + connection->options.timeout_ns;
    enum status status = try_session(connection, deadline_ns, error);
    for (uint64_t pause_ns = FIRST_PAUSE_NS;; pause_ns = least(2 * pause_ns, LONGEST_PAUSE_NS)) {
        const uint64_t retry_ns = host_now_ns() + pause_ns;
        if (status != STATUS_DISCONNECTED || !connection->was_connected || retry_ns >= deadline_ns)
            return status;
        wait_until(connection, is_connected, connection, retry_ns);
        status = retry_session(connection, deadline_ns, error);
    }
}

enum status connection_enter(struct gemmd *connection, struct error *error)
{
    connection_lock(connection);
    /* Learn of a loss first, so that it does not fail a call that came after it. */
    if (connection->session && session_is_quiet(connection->session, host_now_ns()))
        wait_advance(connection);
    return is_connected(connection) ? STATUS_OK : find_session(connection, error);
}

static struct gemmd *connection_create(void)
{
    struct gemmd *connection = calloc(1, sizeof *connection);
    if (!connection)
        return NULL;
    pthread_mutex_init(&connection->lock, NULL);
    connection->generation = 1;
    connection->ended_fd = -1;
    list_init(&connection->waiters);
    list_init(&connection->calls);
    list_init(&connection->ended_calls);
    list_init(&connection->spare_requests);
    background_init(&connection->background);
    fork_register(connection);
    return connection;
}

gemmd_status gemmd_connect(const gemmd_options *options, gemmd **connection)
{
    API_REQUIRE(connection);
    struct error error;
    struct gemmd *created = *connection = connection_create();
    if (!created)
        return api_report(out_of_memory(&error), &error);
    enum status status = options_init(&created->options, options, &error);
    if (!status) {
        status = connection_enter(created, &error);
        if (!status && created->session->lease_ns)
            status = background_start(created, &error);
        connection_unlock(created);
    }
    if (status) {
        gemmd_close(created);
        *connection = NULL;
    }
    return api_report(status, &error);
}

void gemmd_close(gemmd *connection)
{
    if (!connection)
        return;
    background_fini(connection);
    connection_lock(connection);
    if (connection->session) {
        const struct error reason = {STATUS_CANCELLED, "the connection was closed"};
        session_end(connection, LINK_CLOSE, &reason);
    }
    calls_fini(connection);
    handles_fini(connection);
    blocks_fini(&connection->blocks);
    request_free_spares(connection);
    pthread_mutex_unlock(&connection->lock);

    fork_unregister(connection);
    pthread_mutex_destroy(&connection->lock);
    options_fini(&connection->options);
    free(connection);
}
