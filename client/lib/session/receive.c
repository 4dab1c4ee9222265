/* Applies the daemon's replies to a session's requests. A reply that makes no sense fails the
 * session, and never reaches outside the caller's buffers. */
#include "client/lib/session/receive.h"

#include <string.h>

#include "client/lib/memory/sizes.h"
#include "proto/wire/record.h"

static void refuse(struct session *session, const char *what)
{
    error_format(&session->failure, STATUS_DISCONNECTED, "the daemon at %s sent %s",
                 session->link->target->endpoint, what);
}

static enum status read_status(const Gemmd__Wire__Result *result, struct error *error)
{
    const enum status status =
        (int)result->status < 0 ? STATUS_UNSUPPORTED : (enum status)result->status;
    return status ? failure(error, status, "%s", result->message) : STATUS_OK;
}

static void on_credit(struct session *session, struct request *request, uint64_t end_bytes)
{
    request->credit_bytes = least(end_bytes, request->streams.input_bytes);
    if (request->cancelled)
        return;
    if (request->credit_bytes <= request->streams.sent_bytes)
        list_remove(&request->node);
    else if (!list_is_linked(&request->node))
        list_append(&session->continuing, &request->node);
}

static void on_result(struct session *session, struct request *request,
                      const Gemmd__Wire__Result *result)
{
    struct error error;
    enum status status = read_status(result, &error);
    const struct error *file_failure = request->streams.file_failure;
    if (status && file_failure && file_failure->status) /* That is why it was cancelled. */
        error = *file_failure;
    if (!status && request->bounce)
        detour_collect(&session->detour, request);
    if (!status && request->streams.received_bytes < request->streams.output_bytes) {
        refuse(session, "too little output");
        return;
    }
    window_close(&session->window, request);
    if (!status && request->read_result)
        status = request->read_result(request, result, &error);
    if (status && !session->welcomed)
        session->failure = error;
    request_end(request, status ? &error : NULL);
}

static void on_reply(struct session *session, const Gemmd__Wire__Reply *reply,
                     const uint8_t *payload)
{
    const bool is_result = reply->body_case == GEMMD__WIRE__REPLY__BODY_RESULT;
    if (reply->id == 0 && is_result && !read_status(reply->result, &session->failure))
        refuse(session, "the end of the session");
    struct request *request = window_find(&session->window, reply->id);
    if (!request)
        return;
    if (is_result || reply->body_case == GEMMD__WIRE__REPLY__BODY_OUTPUT) {
        const uint64_t owed_bytes =
            request->bounce ? 0 : request->streams.output_bytes - request->streams.received_bytes;
        if (reply->payload_bytes > owed_bytes) {
            refuse(session, "too much output");
            return;
        }
        stream_write(&request->streams, payload, reply->payload_bytes);
        request_count_bytes(request, reply->payload_bytes);
    }
    if (is_result)
        on_result(session, request, reply->result);
    else if (reply->body_case == GEMMD__WIRE__REPLY__BODY_CREDIT)
        on_credit(session, request, reply->credit->end_bytes);
}

static void on_next_reply(struct session *session, const Gemmd__Wire__Reply *reply,
                          const struct incoming *message, size_t *used_bytes)
{
    if (reply->payload_bytes > message->payload_bytes - *used_bytes) {
        refuse(session, "a payload shorter than its envelope says");
        return;
    }
    on_reply(session, reply, (const uint8_t *)message->payload + *used_bytes);
    *used_bytes += reply->payload_bytes;
}

static void on_envelope(struct session *session, const Gemmd__Wire__DaemonEnvelope *envelope,
                        const struct incoming *message)
{
    size_t used_bytes = 0;
    for (size_t i = 0; i < envelope->n_replies && !session->failure.status; i++)
        on_next_reply(session, envelope->replies[i], message, &used_bytes);
}

static void on_records(struct session *session, const struct incoming *message)
{
    Gemmd__Wire__Result done = GEMMD__WIRE__RESULT__INIT;
    Gemmd__Wire__Reply reply = GEMMD__WIRE__REPLY__INIT;
    struct record_result record;
    size_t used_bytes = 0, at = sizeof(struct record_head);
    reply.body_case = GEMMD__WIRE__REPLY__BODY_RESULT;
    reply.result = &done;
    if ((message->envelope_bytes - at) % sizeof record)
        refuse(session, "a record that is cut short");
    for (; at < message->envelope_bytes && !session->failure.status; at += sizeof record) {
        memcpy(&record, (const uint8_t *)message->envelope + at, sizeof record);
        reply.id = record.id;
        reply.payload_bytes = (uint32_t)least(record.payload_bytes, UINT32_MAX);
        on_next_reply(session, &reply, message, &used_bytes);
    }
}

/* The arena holds any usual envelope. A large set's description falls back on malloc. */
static void on_message(struct session *session, const struct incoming *message)
{
    Gemmd__Wire__DaemonEnvelope *envelope = gemmd__wire__daemon_envelope__unpack(
        &session->arena.allocator, message->envelope_bytes, message->envelope);
    Gemmd__Wire__DaemonEnvelope *large = NULL;
    if (!envelope)
        envelope = large =
            gemmd__wire__daemon_envelope__unpack(NULL, message->envelope_bytes, message->envelope);
    if (envelope)
        on_envelope(session, envelope, message);
    else
        refuse(session, "an envelope that cannot be read");
    if (large)
        gemmd__wire__daemon_envelope__free_unpacked(large, NULL);
    arena_reset(&session->arena);
}

bool receive_replies(struct session *session)
{
    bool heard = false;
    struct incoming message;
    while (!session->failure.status && session->link->methods->receive(session->link, &message)) {
        if (session->has_records && record_marks(&message))
            on_records(session, &message);
        else
            on_message(session, &message);
        session->received_bytes += message.payload_bytes;
        heard = true;
    }
    return heard;
}
