#include "daemon/io/link/link.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "daemon/core/session/kept.h"
#include "daemon/io/link/decode.h"
#include "daemon/io/link/records.h"
#include "proto/wire/features.h"
#include "proto/wire/unpack.h"

enum {
    ARENA_BYTES = 48 << 20,
    MESSAGE_REPLIES = 128
};

static enum status fill_random(unsigned char bytes[TOKEN_BYTES], struct error *error)
{
    if (getrandom(bytes, TOKEN_BYTES, 0) == TOKEN_BYTES)
        return STATUS_OK;
    return failure(error, STATUS_UNSUPPORTED, "the system gives no random numbers");
}

enum status links_init(struct links *links, struct core *core, const struct server_hooks *hooks,
                       struct error *error)
{
    *links = (struct links){.core = core, .hooks = *hooks};
    list_init(&links->all);
    if (!arena_init(&links->arena, ARENA_BYTES))
        return failure(error, STATUS_NO_MEMORY, "no memory for decoding messages");
    return fill_random(links->instance, error);
}

void links_fini(struct links *links)
{
    list_for_each(struct link, link, &links->all, in_all)
        link_close(link);
    arena_fini(&links->arena);
}

void link_init(struct link *link, const struct link_ops *ops, struct links *links,
               const struct peer *peer, bool local)
{
    *link = (struct link){.ops = ops, .links = links, .peer = *peer, .local = local};
    list_append(&links->all, &link->in_all);
}

void link_close(struct link *link)
{
    if (link->session) {
        journal_closing(&link->links->journal, &link->name, link->session);
        core_close_session(link->session);
    }
    list_remove(&link->in_all);
    link->ops->destroy(link);
}

bool link_lack_memory(struct link *link)
{
    if (link->session)
        session_end(link->session, STATUS_NO_MEMORY, "the daemon has no memory for a reply");
    return false;
}

static bool send_replies(struct link *link, const struct reply *replies, size_t count,
                         const struct attachments *attachments)
{
    const struct result *last = replies[count - 1].result;
    struct outgoing outgoing;
    const bool sent =
        encode_replies(replies, count, attachments, &link->links->arena, &outgoing)
            ? link->ops->send(link, &outgoing, last ? last->fd : -1, last ? last->handle : 0)
            : link_lack_memory(link);
    arena_reset(&link->links->arena);
    return sent;
}

void link_refuse(struct link *link, uint64_t id, const struct error *error)
{
    const struct reply reply = {.kind = REPLY_RESULT, .id = id, .error = error};
    if (link->session)
        session_end(link->session, error->status, "%s", error->message);
    else
        journal_refusal(&link->links->journal, link->name.origin, error);
    if (!link->blocked)
        send_replies(link, &reply, 1, &(struct attachments){0});
    link_close(link);
}

static char *format_sessions(const struct link *link)
{
    size_t count;
    struct session_stats *sessions =
        core_list_sessions(link->links->core, &link->session->identity, &count);
    char *json = sessions ? link->links->hooks.format_sessions(sessions, count) : NULL;
    free(sessions);
    return json;
}

static char *format_stats(const struct link *link, const struct result *result)
{
    if (result->of_sessions)
        return format_sessions(link);
    struct stats stats;
    if (!core_stats(link->links->core, &link->session->identity, &stats))
        return NULL;
    char *json = link->links->hooks.format_stats(&stats);
    free(stats.tenants);
    return json;
}

/* Closes it, and first says why if the session was ended. Returns false. */
static bool hang_up(struct link *link)
{
    if (link->session->ending.status)
        link_refuse(link, 0, &link->session->ending);
    else
        link_close(link);
    return false;
}

bool link_flush(struct link *link)
{
    struct session *session = link->session;
    struct reply replies[MESSAGE_REPLIES];
    size_t count;
    if (session && session->ending.status)
        return hang_up(link);
    bool was_costly = false;
    while (session && !link->blocked &&
           (count = outbox_collect(session, replies, MESSAGE_REPLIES, was_costly))) {
        for (const struct reply *reply = replies; reply < replies + count; reply++)
            if (reply->error)
                journal_failure(&link->links->journal, &link->name, session, reply);
        const struct result *last = replies[count - 1].result;
        was_costly |= last && (last->with_stats || last->set_count);
        char *json = last && last->with_stats ? format_stats(link, last) : NULL;
        const struct attachments attachments = {.has_records = link->has_records, .json = json};
        const bool sent = send_replies(link, replies, count, &attachments);
        free(json);
        session_release_replies(session);
        if (!sent)
            return hang_up(link);
    }
    /* Hundreds of stats or sets at once would hold up everyone, so further notices wait a turn. */
    if (was_costly)
        outbox_announce(session);
    return true;
}

bool links_flush(struct links *links)
{
    bool any = false;
    struct list turn;
    core_begin_replies(links->core, &turn);
    for (struct session *session; (session = outbox_next(&turn)); any = true)
        link_flush(session->link);
    return any;
}

void links_end(struct links *links, const char *reason)
{
    links->journal.stopping = true;
    list_for_each(struct link, link, &links->all, in_all)
        if (link->session)
            session_end(link->session, STATUS_DISCONNECTED, "%s", reason);
}

void links_reidentify(struct links *links)
{
    list_for_each(struct link, link, &links->all, in_all) {
        struct identity now;
        const struct identity *before = link->session ? &link->session->identity : NULL;
        if (before && (!links->hooks.identify(links->hooks.context, &link->peer, &now) ||
                       strcmp(now.tenant, before->tenant) != 0 || now.admin != before->admin))
            session_end(link->session, STATUS_DENIED,
                        "the daemon's config changed this client's access");
    }
}

static enum status open_session(struct link *link, const Gemmd__Wire__ClientEnvelope *envelope,
                                struct error *error)
{
    const struct server_hooks *hooks = &link->links->hooks;
    const Gemmd__Wire__Request *request = envelope->requests[0];
    const Gemmd__Wire__Hello *hello = request->hello;
    struct session_options options = {.local = link->local,
                                      .names_device = hello->optional_device_case,
                                      .device = hello->device,
                                      .link = link,
                                      .origin = link->name.origin};
    options.takes_pages = features_have(hello->features, hello->n_features, FEATURE_SET_PAGES);
    if (hello->version != PROTOCOL_VERSION)
        return failure(error, STATUS_UNSUPPORTED, "the client speaks version %u, the daemon %d",
                       hello->version, PROTOCOL_VERSION);
    if (envelope->n_requests != 1 || request->input_bytes || request->payload_bytes)
        return failure(error, STATUS_INVALID, "a Hello travels alone");
    if (!hooks->identify(hooks->context, &link->peer, &options.identity))
        return failure(error, STATUS_DENIED, "this client may not connect");
    if (decode_check_known(&envelope->base, error) || decode_check_known(&request->base, error) ||
        decode_check_known(&hello->base, error) || fill_random(link->token, error))
        return error->status;
    return core_open_session(link->links->core, &options, &link->session, error);
}

static bool greet(struct link *link, const Gemmd__Wire__ClientEnvelope *envelope)
{
    struct error error;
    const uint64_t id = envelope->requests[0]->id;
    const Gemmd__Wire__Hello *hello = envelope->requests[0]->hello;
    if (open_session(link, envelope, &error)) {
        link_refuse(link, id, &error);
        return false;
    }
    link->session->last_id = id;
    journal_opening(&link->name, link->session);
    link->has_records =
        link->local && features_have(hello->features, hello->n_features, RECORD_FEATURE);
    const struct attachments attachments = {.has_records = link->has_records,
                                            .welcomed = link->session,
                                            .token = link->token,
                                            .instance = link->links->instance};
    return send_replies(link, &(struct reply){.kind = REPLY_RESULT, .id = id}, 1, &attachments) ||
           hang_up(link);
}

/* In constant time, so that the time taken says nothing of the token. */
static bool has_token(const struct link *link, ProtobufCBinaryData token)
{
    unsigned char difference = 0;
    if (!link->session || token.len != TOKEN_BYTES)
        return false;
    for (size_t i = 0; i < TOKEN_BYTES; i++)
        difference |= token.data[i] ^ link->token[i];
    return difference == 0;
}

static enum status check_envelope(const struct link *link,
                                  const Gemmd__Wire__ClientEnvelope *envelope,
                                  const struct incoming *incoming, struct error *error)
{
    if (!has_token(link, envelope->token))
        return failure(error, STATUS_DISCONNECTED,
                       "the daemon does not know this session: it has expired, or was another's");
    size_t payload_bytes = 0;
    for (size_t i = 0; i < envelope->n_requests; i++)
        payload_bytes += envelope->requests[i]->payload_bytes;
    return incoming_check_requests(incoming, envelope->n_requests, payload_bytes, error);
}

/* False at a Goodbye. */
static bool serve(struct link *link, const Gemmd__Wire__ClientEnvelope *envelope,
                  const struct incoming *incoming)
{
    const char *payload = incoming->payload;
    session_hear(link->session, envelope->received_bytes);
    for (size_t i = 0; i < envelope->n_requests; i++) {
        const Gemmd__Wire__Request *message = envelope->requests[i];
        struct decoded decoded;
        if (message->body_case == GEMMD__WIRE__REQUEST__BODY_GOODBYE)
            return false;
        decode_request(message, &link->links->arena, &decoded);
        const bool has_kept =
            decoded.request.kind == REQUEST_COMPUTE && decoded.request.compute.has_kept;
        if (decode_check_known(&envelope->base, &decoded.refusal) ||
            (has_kept && kept_expand(link->session, &decoded.request, &decoded.refusal)))
            decoded.request.refusal = &decoded.refusal;
        decoded.request.payload = payload;
        core_dispatch(link->session, &decoded.request);
        decoded_fini(&decoded);
        payload = message->payload_bytes ? payload + message->payload_bytes : payload;
    }
    return true;
}

static bool receive_envelope(struct link *link, const Gemmd__Wire__ClientEnvelope *envelope,
                             const struct incoming *incoming)
{
    struct error error;
    if (!link->session && envelope->n_requests &&
        envelope->requests[0]->body_case == GEMMD__WIRE__REQUEST__BODY_HELLO)
        return greet(link, envelope);
    if (check_envelope(link, envelope, incoming, &error))
        link_refuse(link, 0, &error);
    else if (serve(link, envelope, incoming))
        return true;
    else
        link_close(link);
    return false;
}

/* They carry no token: a local channel is one client's from its beginning to its end. */
static bool receive_records(struct link *link, const struct incoming *incoming)
{
    struct error error;
    if (!records_serve(link->session, incoming, &error))
        return true;
    link_refuse(link, 0, &error);
    return false;
}

bool link_receive(struct link *link, const struct incoming *incoming)
{
    if (link->has_records && record_marks(incoming))
        return receive_records(link, incoming);
    struct arena *arena = &link->links->arena;
    struct error error;
    const Gemmd__Wire__ClientEnvelope *envelope =
        unpack_message(&gemmd__wire__client_envelope__descriptor, arena, incoming->envelope,
                       incoming->envelope_bytes, &error);
    if (!envelope)
        link_refuse(link, 0, &error);
    const bool is_open = envelope && receive_envelope(link, envelope, incoming);
    arena_reset(arena);
    return is_open;
}
