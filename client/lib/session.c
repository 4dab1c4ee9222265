/* A session's beginning, its clock and its end.
 *
 * Long work is not silence. When nothing has come for a third of the timeout, a Ping goes out, and
 * only if the rest of the timeout then passes with nothing at all is the daemon given up on.
 */
#include "client/lib/session.h"

#include <stdio.h>
#include <string.h>

/* Less than any daemon takes to restart, and long enough that a busy session never pays. */
#define QUIET_NS MILLISECOND_NS

enum {
    ARENA_BYTES = 256 << 10
};

static void describe(gemmd_info *info, const Gemmd__Wire__Welcome *welcome)
{
    snprintf(info->release, sizeof info->release, "%s", welcome->release);
    snprintf(info->tenant, sizeof info->tenant, "%s", welcome->tenant);
    snprintf(info->device_name, sizeof info->device_name, "%s",
             welcome->devices[welcome->device]->name);
    snprintf(info->model, sizeof info->model, "%s", welcome->devices[welcome->device]->model);
    info->device_count = (int32_t)welcome->n_devices;
}

static enum status read_welcome(struct request *request, const Gemmd__Wire__Result *result,
                                struct error *error)
{
    struct gemmd *connection = request->connection;
    struct session *session = connection->session;
    const Gemmd__Wire__Welcome *welcome = result->welcome;
    if (!welcome || welcome->version != PROTOCOL_VERSION ||
        welcome->token.len > sizeof session->token || welcome->device >= welcome->n_devices)
        return failure(error, STATUS_UNSUPPORTED, "%s does not speak version %d of the protocol",
                       connection->options.endpoint, PROTOCOL_VERSION);
    session->token_bytes = welcome->token.len;
    if (session->token_bytes)
        memcpy(session->token, welcome->token.data, session->token_bytes);
    session->lease_ns = welcome->lease_ms * MILLISECOND_NS;
    describe(&session->info, welcome);
    session->info.shared_memory = connection->was_local = link_is_local(session->link);
    session->welcomed = connection->was_connected = true;
    return STATUS_OK;
}

static void greet(struct session *session, struct request *request)
{
    Gemmd__Wire__Hello *hello = request_set_body(request, hello, HELLO);
    hello->version = PROTOCOL_VERSION;
    if (session->connection->options.device >= 0) {
        hello->optional_device_case = GEMMD__WIRE__HELLO__OPTIONAL_DEVICE_DEVICE;
        hello->device = (uint32_t)session->connection->options.device;
    }
    request->read_result = read_welcome;
    session_submit(session, request, REQUEST_LAST);
}

enum status session_open(struct gemmd *connection, struct link *link, struct error *error)
{
    struct session *session = calloc(1, sizeof *session);
    struct request *hello = request_create(connection, 0);
    if (!session || !hello || !arena_init(&session->arena, ARENA_BYTES)) {
        if (hello)
            request_destroy(hello);
        free(session);
        link->methods->end(link, LINK_DROP);
        return out_of_memory(error);
    }
    session->connection = connection;
    session->link = link;
    session->heard_ns = host_now_ns();
    session->expiry_ns = session->heard_ns + connection->options.timeout_ns;
    list_init(&session->queue);
    list_init(&session->continuing);
    for (int slot = 0; slot < LIMIT_OPEN_REQUESTS; slot++)
        session->free_slots[slot] = (uint16_t)slot;
    staging_init(&session->staging);
    connection->session = session;
    greet(session, hello);
    return STATUS_OK;
}

void session_end(struct gemmd *connection, enum link_end how, const struct error *reason)
{
    struct session *session = connection->session;
    connection->loss = *reason;
    if (how == LINK_CLOSE)
        session_send_goodbye(session);
    session->link->methods->end(session->link, how);
    /* Before any call ends: a daemon that was given up on may yet write to a region. */
    blocks_detach(&connection->blocks, how == LINK_DROP);

    for (int slot = 0; slot < LIMIT_OPEN_REQUESTS; slot++)
        if (session->slots[slot])
            request_end(session->slots[slot], &connection->loss);
    list_for_each(struct request, request, &session->queue, node)
        request_end(request, &connection->loss);
    staging_fini(&session->staging);
    arena_fini(&session->arena);
    free(session->envelope.data);
    free(session);
    connection->session = NULL;
    connection->generation++;
}

const struct error *session_failure(const struct session *session)
{
    if (session->failure.status)
        return &session->failure;
    return session->link->failure.status ? &session->link->failure : NULL;
}

enum status session_explain_silence(const struct options *options, struct error *error)
{
    return failure(error, STATUS_DISCONNECTED, "the daemon at %s did not answer within %g s",
                   options->endpoint, (double)options->timeout_ns / SECOND_NS);
}

bool session_is_quiet(const struct session *session, uint64_t now_ns)
{
    return now_ns > session->heard_ns + QUIET_NS && now_ns > session->checked_ns + QUIET_NS;
}

static uint64_t patience_ns(const struct session *session)
{
    return session->connection->options.timeout_ns / 3;
}

/* When to ask for a sign of life, or to give up on one. */
static uint64_t silence_due_ns(const struct session *session)
{
    if (session->expiry_ns != NEVER)
        return session->expiry_ns;
    return session->heard_ns + patience_ns(session);
}

uint64_t session_idle_due_ns(const struct session *session)
{
    return least(session_envelope_due_ns(session), staging_due_ns(&session->staging));
}

uint64_t session_due_ns(const struct session *session)
{
    return least(silence_due_ns(session), session_idle_due_ns(session));
}

static void end_ping(struct request *request, enum status status)
{
    (void)status;
    request->connection->session->pinging = false;
}

static void ping(struct session *session)
{
    struct request *request = request_create(session->connection, 0);
    if (!request)
        return;
    request_set_body(request, ping, PING);
    session->pinging = true;
    request->on_end = end_ping;
    session_submit(session, request, REQUEST_FIRST);
}

static void judge_silence(struct session *session, uint64_t now_ns)
{
    if (now_ns < silence_due_ns(session) || session_failure(session))
        return;
    if (session->expiry_ns != NEVER) {
        session_explain_silence(&session->connection->options, &session->failure);
    } else if (session->open_count == 0) {
        session->heard_ns = now_ns; /* Nothing is owed. */
    } else {
        session->expiry_ns = now_ns + 2 * patience_ns(session);
        if (!session->pinging)
            ping(session);
    }
}

void session_pump(struct gemmd *connection)
{
    struct session *session = connection->session;
    uint64_t now_ns = host_now_ns();
    if (session_is_quiet(session, now_ns)) {
        session->link->methods->check(session->link);
        session->checked_ns = now_ns;
    }
    session_send(session, now_ns);
    if (session_receive(session)) {
        session->heard_ns = now_ns = host_now_ns();
        session->expiry_ns = NEVER;
    }
    if (now_ns >= staging_due_ns(&session->staging))
        staging_trim(session);
    judge_silence(session, now_ns);
    session_send(session, now_ns);
    if (session_failure(session))
        session_end(connection, LINK_DROP, session_failure(session));
}
