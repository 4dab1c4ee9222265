/* A session's beginning, its clock and its end.
 *
 * Long work is not silence, and nor is a message that is slow to arrive. When no byte has come for
 * a third of the timeout, a Ping goes out, and only if the rest of the timeout then passes with
 * nothing at all is the daemon given up on.
 */
#include "client/lib/session/session.h"

#include <stdio.h>
#include <string.h>

#include "client/lib/memory/sizes.h"
#include "client/lib/session/clock.h"
#include "client/lib/session/receive.h"
#include "client/lib/session/send.h"
#include "proto/wire/features.h"
#include "proto/wire/record.h"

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
    struct session *session = request->context;
    const Gemmd__Wire__Welcome *welcome = result->welcome;
    if (!welcome || welcome->version != PROTOCOL_VERSION ||
        welcome->token.len > sizeof session->token || welcome->device >= welcome->n_devices)
        return failure(error, STATUS_UNSUPPORTED, "%s does not speak version %d of the protocol",
                       session->link->target->endpoint, PROTOCOL_VERSION);
    session->token_bytes = welcome->token.len;
    if (session->token_bytes)
        memcpy(session->token, welcome->token.data, session->token_bytes);
    session->lease_ns = welcome->lease_ms * MILLISECOND_NS;
    describe(&session->info, welcome);
    session->info.shared_memory = link_is_local(session->link);
    session->features = features_read(welcome);
    session->has_records = link_is_local(session->link) &&
                           features_have(welcome->features, welcome->n_features, RECORD_FEATURE);
    session->welcomed = true;
    return STATUS_OK;
}

/* False without memory. */
static bool greet(struct session *session, struct queue *queue, int32_t device)
{
    static char *features[] = {RECORD_FEATURE, FEATURE_SET_PAGES};
    struct request *request = request_create(&queue->spares, 0);
    if (!request)
        return false;
    Gemmd__Wire__Hello *hello = request_set_body(request, hello, HELLO);
    hello->version = PROTOCOL_VERSION;
    hello->features = features;
    hello->n_features = sizeof features / sizeof *features;
    if (device >= 0) {
        hello->optional_device_case = GEMMD__WIRE__HELLO__OPTIONAL_DEVICE_DEVICE;
        hello->device = (uint32_t)device;
    }
    request->read_result = read_welcome;
    request->context = session;
    queue_add(queue, request, QUEUE_FIRST);
    return true;
}

struct session *session_create(struct link *link, struct queue *queue, struct blocks *blocks)
{
    struct session *session = calloc(1, sizeof *session);
    const bool has_arena = session && arena_init(&session->arena, ARENA_BYTES);
    if (!has_arena || !greet(session, queue, link->target->device)) {
        if (has_arena)
            arena_fini(&session->arena);
        free(session);
        link->methods->end(link, LINK_DROP);
        return NULL;
    }
    session->link = link;
    session->queue = queue;
    session->blocks = blocks;
    session->heard_ns = host_now_ns();
    session->expiry_ns = session->heard_ns + link->target->timeout_ns;
    list_init(&session->continuing);
    window_init(&session->window);
    lender_init(&session->lender, queue, link, blocks);
    memo_init(&session->memo, queue);
    detour_init(&session->detour, queue, link, &session->lender);
    return session;
}

void session_destroy(struct session *session, enum link_end how, const struct error *reason)
{
    if (how == LINK_CLOSE)
        send_goodbye(session);
    session->link->methods->end(session->link, how);
    /* Before any call ends: a daemon that was given up on may yet write to a region. */
    blocks_detach(session->blocks, how == LINK_DROP);

    struct request *first = queue_first(session->queue);
    if (session->welcomed)
        queue_reset(session->queue, reason);
    else if (first && first->message.body_case == GEMMD__WIRE__REQUEST__BODY_HELLO)
        queue_end(session->queue, first, reason);
    window_fini(&session->window, reason);
    memo_fini(&session->memo);
    detour_fini(&session->detour);
    lender_fini(&session->lender);
    arena_fini(&session->arena);
    scratchpad_fini(&session->envelope);
    scratchpad_fini(&session->fetched);
    free(session);
}

void session_cancel(struct session *session, struct request *request)
{
    if (request->cancelled)
        return;
    request->cancelled = true;
    list_remove(&request->node);
    list_append(session->continuing.next, &request->node);
}

bool session_trim(struct session *session)
{
    const bool had_bounces = detour_trim(&session->detour);
    return lender_give_way(&session->lender) || had_bounces;
}

struct lender *session_lender(struct session *session)
{
    return &session->lender;
}

const gemmd_info *session_info(const struct session *session)
{
    return session->welcomed ? &session->info : NULL;
}

bool session_has_feature(const struct session *session, enum feature feature)
{
    return session->features & 1u << feature;
}

bool session_has_lease(const struct session *session)
{
    return session->lease_ns > 0;
}

bool session_has_unsent(const struct session *session)
{
    return session->queue->count > 0 || !list_is_empty(&session->continuing) || !session->flushed;
}

/* ---- Time */

bool session_is_quiet(const struct session *session, uint64_t now_ns)
{
    return now_ns > session->heard_ns + QUIET_NS && now_ns > session->checked_ns + QUIET_NS;
}

static uint64_t patience_ns(const struct session *session)
{
    return session->link->target->timeout_ns / 3;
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
    return least(send_due_ns(session),
                 least(detour_due_ns(&session->detour), lender_due_ns(&session->lender)));
}

uint64_t session_due_ns(const struct session *session)
{
    return least(silence_due_ns(session), session_idle_due_ns(session));
}

/* The Welcome has to come within the timeout, whatever else does. */
static void hear(struct session *session, uint64_t heard_ns)
{
    session->heard_ns = heard_ns;
    if (session->welcomed)
        session->expiry_ns = NEVER;
}

static void end_ping(struct request *request, const struct error *error)
{
    (void)error;
    ((struct session *)request->context)->pinging = false;
}

static void ping(struct session *session)
{
    struct request *request = request_create(&session->queue->spares, 0);
    if (!request)
        return;
    request_set_body(request, ping, PING);
    session->pinging = true;
    request->on_end = end_ping;
    request->context = session;
    queue_add(session->queue, request, QUEUE_FIRST);
}

/* Only bytes since the Ping was due count as its answer. */
static void hear_partial_message(struct session *session, uint64_t now_ns)
{
    const uint64_t quiet_ms = session->link->methods->quiet_ms(session->link);
    const uint64_t recent_ns = (session->expiry_ns == NEVER ? 1 : 2) * patience_ns(session);
    if (quiet_ms < recent_ns / MILLISECOND_NS)
        hear(session, now_ns - quiet_ms * MILLISECOND_NS);
}

static void judge_silence(struct session *session, uint64_t now_ns)
{
    if (now_ns >= silence_due_ns(session))
        hear_partial_message(session, now_ns);
    if (now_ns < silence_due_ns(session) || session_failure(session))
        return;
    if (session->expiry_ns != NEVER) {
        target_explain_silence(session->link->target, &session->failure);
    } else if (session->window.open_count == 0) {
        session->heard_ns = now_ns; /* Nothing is owed. */
    } else {
        session->expiry_ns = now_ns + 2 * patience_ns(session);
        if (!session->pinging)
            ping(session);
    }
}

const struct error *session_send(struct session *session)
{
    send_requests(session, host_now_ns());
    return session_failure(session);
}

const struct error *session_pump(struct session *session)
{
    uint64_t now_ns = host_now_ns();
    if (session_is_quiet(session, now_ns)) {
        session->link->methods->check(session->link);
        session->checked_ns = now_ns;
    }
    send_requests(session, now_ns);
    if (receive_replies(session))
        hear(session, now_ns = host_now_ns());
    if (now_ns >= detour_due_ns(&session->detour))
        detour_trim(&session->detour);
    if (now_ns >= lender_due_ns(&session->lender))
        lender_recall(&session->lender);
    judge_silence(session, now_ns);
    send_requests(session, now_ns);
    return session_failure(session);
}
