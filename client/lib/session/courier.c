/* Until a session has been welcomed, nothing but its Hello has been sent. So a try that fails costs
 * the queue nothing, whereas the end of a welcomed session fails all of it. */
#include "client/lib/session/courier.h"

#include "client/lib/memory/sizes.h"
#include "client/lib/session/clock.h"

#define FIRST_PAUSE_NS (2 * MILLISECOND_NS)
#define LONGEST_PAUSE_NS (100 * MILLISECOND_NS)

void courier_init(struct courier *courier, const struct target *target, struct blocks *blocks)
{
    *courier = (struct courier){.target = target, .blocks = blocks};
    queue_init(&courier->queue);
}

void courier_fini(struct courier *courier)
{
    queue_fini(&courier->queue);
}

static void end_session(struct courier *courier, enum link_end how)
{
    if (courier_is_connected(courier)) {
        courier->was_connected = true;
        courier->was_local = session_info(courier->session)->shared_memory;
    }
    session_destroy(courier->session, how, &courier->loss);
    courier->session = NULL;
    courier->link = NULL;
}

void courier_stop(struct courier *courier, enum link_end how, const struct error *reason)
{
    courier->loss = *reason;
    if (courier->session)
        end_session(courier, how);
    queue_reset(&courier->queue, reason);
}

void courier_begin(struct courier *courier, struct gemmd_call *call)
{
    call->generation = courier->queue.generation;
    if (courier_is_connected(courier))
        return;
    call->give_up_ns = host_now_ns() + courier->target->timeout_ns;
    if (courier->queue.count == 0)
        courier->pause_ns = 0;
}

enum status courier_check(const struct courier *courier, uint64_t generation, struct error *error)
{
    if (courier->queue.generation == generation)
        return STATUS_OK;
    *error = courier->loss;
    return error->status;
}

void courier_cancel(struct courier *courier, struct gemmd_call *call)
{
    static const struct error cancelled = {STATUS_CANCELLED, "cancelled before it was sent"};
    list_for_each(struct request, request, &call->requests, in_call) {
        if (request->message.id)
            session_cancel(courier->session, request);
        else
            queue_withdraw(&courier->queue, request, &cancelled);
    }
}

/* ---- Finding a session */

/* The request that has waited longest for a session, or NULL. Only a Hello can be ahead of it. */
static struct request *first_waiting(const struct courier *courier)
{
    list_for_each(struct request, request, &courier->queue.requests, node)
        if (request->call)
            return request;
    return NULL;
}

static enum status open_link(struct courier *courier, uint64_t now_ns, struct error *error)
{
    const struct target *target = courier->target;
    if (target->shared_memory && target->ipc_path) {
        const enum status status = link_open_local(target, &courier->link, error);
        /* A restarting daemon's sockets appear one by one: do not settle for the slower at once. */
        const bool is_early =
            now_ns + target->timeout_ns / 2 < first_waiting(courier)->call->give_up_ns;
        if (!status || (courier->was_local && is_early))
            return status;
    }
    return link_open_zmq(target, &courier->link, error);
}

/* A daemon that was there may be restarting, and is worth waiting for. */
static void fail_try(struct courier *courier)
{
    courier->tried_ns = host_now_ns();
    courier->pause_ns =
        courier->pause_ns ? least(2 * courier->pause_ns, LONGEST_PAUSE_NS) : FIRST_PAUSE_NS;
    if (courier->loss.status != STATUS_DISCONNECTED || !courier->was_connected)
        queue_reset(&courier->queue, &courier->loss);
}

static void try_session(struct courier *courier)
{
    const uint64_t now_ns = host_now_ns();
    if (courier->queue.count == 0 || now_ns < courier->tried_ns + courier->pause_ns)
        return;
    struct error error;
    courier->tried_ns = now_ns;
    if (!open_link(courier, now_ns, &error)) {
        if ((courier->session = session_create(courier->link, &courier->queue, courier->blocks)))
            return;
        (void)out_of_memory(&error);
    }
    courier->link = NULL;
    courier->loss = error;
    fail_try(courier);
}

/* A late try that is cut short says nothing new, so the earlier reason stands. */
static void give_up_overdue(struct courier *courier)
{
    const uint64_t now_ns = host_now_ns();
    struct error reason = courier->loss;
    if (courier->session &&
        (!courier->was_connected || now_ns >= courier->tried_ns + courier->target->timeout_ns / 2))
        target_explain_silence(courier->target, &reason);
    for (struct request *request;
         (request = first_waiting(courier)) && now_ns >= request->call->give_up_ns;)
        queue_end(&courier->queue, request, &reason);
}

/* ---- Moving along */

bool courier_send(struct courier *courier)
{
    return !courier->session || !session_send(courier->session);
}

void courier_pump(struct courier *courier)
{
    if (!courier->session)
        try_session(courier);
    const struct error *failure = courier->session ? session_pump(courier->session) : NULL;
    if (failure) {
        const bool was_a_try = !courier_is_connected(courier);
        courier->loss = *failure;
        end_session(courier, LINK_DROP);
        if (was_a_try)
            fail_try(courier);
    }
    if (courier->queue.count > 0 && !courier_is_connected(courier))
        give_up_overdue(courier);
}

uint64_t courier_due_ns(const struct courier *courier)
{
    const uint64_t due_ns =
        courier->session ? session_due_ns(courier->session) : courier->tried_ns + courier->pause_ns;
    const struct request *first = courier_is_connected(courier) ? NULL : first_waiting(courier);
    return first ? least(due_ns, first->call->give_up_ns) : due_ns;
}

uint64_t courier_idle_due_ns(const struct courier *courier)
{
    return courier->session ? session_idle_due_ns(courier->session) : NEVER;
}

bool courier_has_unsent(const struct courier *courier)
{
    return courier->session ? session_has_unsent(courier->session) : courier->queue.count > 0;
}
