#include "client/lib/api/connection.h"

#include <stdlib.h>

#include "client/lib/api/fork.h"
#include "client/lib/api/handle.h"
#include "client/lib/api/options.h"
#include "client/lib/session/background.h"

struct gemmd {
    struct target target;
    struct blocks blocks;
    struct courier courier;
    struct gate gate;
    struct calls calls;
    struct background background;
    struct handle_table handles;
    struct fork_guard fork_guard;
};

static void prepare_fork(struct fork_guard *guard)
{
    struct lender *lender = courier_lender(&container_of(guard, struct gemmd, fork_guard)->courier);
    if (lender)
        lender_prepare_fork(lender);
}

/* The Closes of what was recalled leave with the next call, or when the recall was due. */
static void resume_parent(struct fork_guard *guard)
{
    gemmd *connection = container_of(guard, struct gemmd, fork_guard);
    struct lender *lender = courier_lender(&connection->courier);
    if (lender)
        lender_resume_parent(lender);
}

static void disown(struct fork_guard *guard)
{
    static const struct error reason = {STATUS_DISCONNECTED,
                                        "the call was made before a fork, and is the parent's"};
    gemmd *connection = container_of(guard, struct gemmd, fork_guard);
    gate_forget_threads(&connection->gate);
    background_init(&connection->background, &connection->gate, &connection->calls);
    calls_disown(&connection->calls);
    courier_stop(&connection->courier, LINK_ABANDON, &reason);
}

static void release(gemmd *connection)
{
    key_pair_fini(&connection->target.keys);
    free(connection);
}

enum status connection_create(const gemmd_options *options, gemmd **connection, struct error *error)
{
    gemmd *created = calloc(1, sizeof *created);
    if (!created)
        return out_of_memory(error);
    if (options_read(options, &created->target, error)) {
        release(created);
        return error->status;
    }
    courier_init(&created->courier, &created->target, &created->blocks);
    gate_init(&created->gate, &created->courier);
    calls_init(&created->calls);
    background_init(&created->background, &created->gate, &created->calls);
    created->fork_guard = (struct fork_guard){.lock = &created->gate.lock,
                                              .prepare = prepare_fork,
                                              .resume = resume_parent,
                                              .disown = disown};
    fork_register(&created->fork_guard);
    *connection = created;
    return STATUS_OK;
}

void connection_destroy(gemmd *connection)
{
    static const struct error reason = {STATUS_CANCELLED, "the connection was closed"};
    background_fini(&connection->background);
    connection_lock(connection);
    courier_stop(&connection->courier, LINK_CLOSE, &reason);
    calls_fini(&connection->calls);
    handles_fini(&connection->handles);
    pthread_mutex_unlock(&connection->gate.lock);

    fork_unregister(&connection->fork_guard);
    blocks_fini(&connection->blocks);
    courier_fini(&connection->courier);
    gate_fini(&connection->gate);
    release(connection);
}

void connection_lock(gemmd *connection)
{
    pthread_mutex_lock(&connection->gate.lock);
}

void connection_unlock(gemmd *connection)
{
    wait_hand_over(&connection->gate);
    background_update(&connection->background);
    pthread_mutex_unlock(&connection->gate.lock);
}

void connection_enter(gemmd *connection)
{
    connection_lock(connection);
    const struct session *session = connection->courier.session;
    if (session && session_is_quiet(session, host_now_ns()))
        wait_advance(&connection->gate);
}

gemmd_status connection_leave(gemmd *connection, enum status status, const struct error *error)
{
    connection_unlock(connection);
    return report(status, error);
}

enum status connection_start_background(gemmd *connection, struct error *error)
{
    return background_start(&connection->background, error);
}

struct gate *connection_gate(gemmd *connection)
{
    return &connection->gate;
}

struct courier *connection_courier(gemmd *connection)
{
    return &connection->courier;
}

struct queue *connection_queue(gemmd *connection)
{
    return &connection->courier.queue;
}

struct calls *connection_calls(gemmd *connection)
{
    return &connection->calls;
}

struct blocks *connection_blocks(gemmd *connection)
{
    return &connection->blocks;
}

struct handle_table *connection_handles(gemmd *connection)
{
    return &connection->handles;
}

gemmd *connection_of(const gemmd_call *call)
{
    return container_of(call->calls, struct gemmd, calls);
}
