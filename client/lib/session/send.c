/* Fills messages from a session's requests: new ones in order while the windows have room, then
 * Cancels and Chunks. Those pass a queue that waits for room, since the room may depend on them. */
#include "client/lib/session/send.h"

#include <string.h>

#include "client/lib/memory/sizes.h"
#include "client/lib/session/clock.h"
#include "client/lib/session/resident.h"
#include "proto/wire/record.h"

enum {
    ENVELOPE_HEADER_BYTES = 128, /* At least the token and received_bytes... */
    CONTINUATION_BYTES = 32      /* ...and a Chunk or a Cancel. */
};

/* The longest that output goes unacknowledged over ZeroMQ. A daemon that shuts down waits for it.
 */
#define ACKNOWLEDGEMENT_NS (250 * MILLISECOND_NS)

struct batch {
    Gemmd__Wire__Request *messages[LIMIT_MESSAGE_REQUESTS];
    size_t count, envelope_bytes, payload_bytes;
    bool is_records; /* All its requests are, or none. */
    bool has_fetched;
};

static bool fits(const struct batch *batch, size_t envelope_bytes, bool is_record)
{
    return (batch->count == 0 || batch->is_records == is_record) &&
           batch->count < LIMIT_MESSAGE_REQUESTS &&
           batch->envelope_bytes + envelope_bytes <= LIMIT_ENVELOPE_BYTES;
}

static void add(struct batch *batch, struct request *request, size_t envelope_bytes,
                uint64_t payload_bytes)
{
    request->message.payload_bytes = (uint32_t)payload_bytes;
    batch->messages[batch->count++] = &request->message;
    batch->envelope_bytes += envelope_bytes;
    batch->payload_bytes += payload_bytes;
}

/* False when the first of the queue has to wait: for the Welcome, a set, a bounce region, room, or
 * the next message. */
static bool add_first_queued(struct session *session, struct batch *batch)
{
    struct request *request = queue_first(session->queue);
    if (!request ||
        (!session->welcomed && request->message.body_case != GEMMD__WIRE__REQUEST__BODY_HELLO))
        return false;
    if (request->message.body_case == GEMMD__WIRE__REQUEST__BODY__NOT_SET) {
        queue_end(session->queue, request, NULL);
        return true;
    }
    struct error error;
    if (request->needs &&
        features_check(session->features, request->needs, session->info.release, &error)) {
        queue_withdraw(session->queue, request, &error);
        return true;
    }
    /* Either may put requests of its own first. */
    if (!residents_prepare(session->queue, request) || !detour_prepare(&session->detour, request))
        return queue_first(session->queue) != request;

    memo_shorten(&session->memo, request);
    const uint64_t stream_bytes = request->bounce ? 0 : request->streams.input_bytes;
    request->eager =
        stream_bytes > 0 && stream_bytes <= LIMIT_EAGER_BYTES && !request_fills_set(request);
    const uint64_t eager_bytes = request->eager ? stream_bytes : 0;
    const bool is_record = session->has_records && record_fits(&request->message);
    if (!window_has_room(&session->window, request, eager_bytes) ||
        !fits(batch, request->envelope_bytes, is_record) ||
        (batch->count > 0 && batch->payload_bytes + eager_bytes > session->link->batch_bytes))
        return false;
    queue_remove(session->queue, request);
    window_open(&session->window, request);
    request->message.input_bytes = stream_bytes;
    batch->is_records = is_record;
    add(batch, request, request->envelope_bytes, eager_bytes);
    return true;
}

/* Files are read before their Chunk is announced, so that one that fails becomes a Cancel, and the
 * daemon never has all of a wrong input. */
static bool fetch(struct session *session, struct batch *batch, struct streams *streams,
                  uint64_t size_bytes)
{
    batch->has_fetched = true;
    if (scratchpad_reserve(&session->fetched, session->link->batch_bytes))
        stream_read(streams, session->fetched.data + batch->payload_bytes, size_bytes);
    else
        (void)out_of_memory(streams->file_failure);
    return !streams->file_failure->status;
}

/* The request itself has been sent, so its structs are free to hold what follows it. */
static bool add_first_continuing(struct session *session, struct batch *batch)
{
    struct request *request = list_first(&session->continuing, struct request, node);
    if (!request || !fits(batch, CONTINUATION_BYTES, false) ||
        (!request->cancelled && batch->payload_bytes >= session->link->batch_bytes))
        return false;
    const uint64_t id = request->message.id;
    gemmd__wire__request__init(&request->message);
    request->message.id = id;

    const uint64_t allowed_bytes =
        request->cancelled ? 0 : request->credit_bytes - request->streams.sent_bytes;
    const uint64_t chunk_bytes =
        least(allowed_bytes, session->link->batch_bytes - batch->payload_bytes);
    if (chunk_bytes && request->streams.file_failure &&
        !fetch(session, batch, &request->streams, chunk_bytes)) {
        request->cancelled = true;
        return true;
    }
    if (request->cancelled)
        request_set_body(request, cancel, CANCEL);
    else
        request_set_body(request, chunk, CHUNK);
    add(batch, request, CONTINUATION_BYTES, chunk_bytes);
    if (chunk_bytes == allowed_bytes)
        list_remove(&request->node);
    return true;
}

/* Gives its size. A record is no longer than the bound on its request's protobuf form. */
static size_t pack(const struct session *session, struct batch *batch, uint8_t *to)
{
    if (batch->is_records)
        return record_pack(batch->messages, batch->count, session->received_bytes, to);
    Gemmd__Wire__ClientEnvelope envelope = GEMMD__WIRE__CLIENT_ENVELOPE__INIT;
    envelope.token = (ProtobufCBinaryData){session->token_bytes, (uint8_t *)session->token};
    envelope.received_bytes = session->received_bytes;
    envelope.n_requests = batch->count;
    envelope.requests = batch->messages;
    return gemmd__wire__client_envelope__pack(&envelope, to);
}

/* Gives the place for the payload, or NULL after failing the session. */
static uint8_t *start_message(struct session *session, struct batch *batch)
{
    uint8_t *payload = NULL;
    session->acknowledged_bytes = session->received_bytes;
    if (scratchpad_reserve(&session->envelope, batch->envelope_bytes)) {
        const size_t size = pack(session, batch, session->envelope.data);
        payload = session->link->methods->start(session->link, session->envelope.data, size,
                                                batch->payload_bytes);
    }
    if (!payload)
        (void)out_of_memory(&session->failure);
    return payload;
}

static void fill_payload(const struct session *session, const struct batch *batch, uint8_t *payload)
{
    size_t at = 0;
    for (size_t i = 0; i < batch->count && batch->payload_bytes; i++) {
        struct request *request = container_of(batch->messages[i], struct request, message);
        const uint32_t size_bytes = request->message.payload_bytes;
        if (size_bytes && request->streams.file_failure)
            memcpy(payload + at, session->fetched.data + at, size_bytes);
        else
            stream_read(&request->streams, payload + at, size_bytes);
        request_count_bytes(request, size_bytes);
        at += size_bytes;
    }
}

/* A link that is full is already busy showing that the client is alive. */
uint64_t send_due_ns(const struct session *session)
{
    if (session->flushed && !list_is_empty(&session->continuing))
        return 0;
    if (!session->flushed || link_is_local(session->link))
        return NEVER;
    const uint64_t renewal_ns =
        session->lease_ns ? session->sent_ns + session->lease_ns / 4 : NEVER;
    if (session->acknowledged_bytes == session->received_bytes)
        return renewal_ns;
    return least(renewal_ns, session->sent_ns + ACKNOWLEDGEMENT_NS);
}

static bool owes_envelope(const struct session *session, uint64_t now_ns)
{
    return session->received_bytes - session->acknowledged_bytes >= LIMIT_OUTPUT_WINDOW_BYTES / 4 ||
           now_ns >= send_due_ns(session);
}

static bool start_next_message(struct session *session, uint64_t now_ns, bool *has_fetched)
{
    const bool was_idle = session->window.open_count == 0;
    struct batch batch; /* Not cleared: it is 2 KiB, and this is the hottest path. */
    batch.count = batch.payload_bytes = 0;
    batch.envelope_bytes = ENVELOPE_HEADER_BYTES;
    batch.is_records = batch.has_fetched = false;
    while (add_first_queued(session, &batch))
        continue;
    while (add_first_continuing(session, &batch))
        continue;
    if (batch.count == 0 && !owes_envelope(session, now_ns))
        return false;
    uint8_t *payload = start_message(session, &batch);
    if (!payload)
        return false;
    fill_payload(session, &batch, payload);
    *has_fetched = batch.has_fetched;
    session->sent_ns = now_ns;
    if (was_idle) /* Silence counts from when an answer is first owed. */
        session->heard_ns = now_ns;
    return true;
}

/* A disk that is slower than the link would never fill it, and keep the lock for a whole upload. So
 * the turn ends with a message from a file, and the next is due at once. */
void send_requests(struct session *session, uint64_t now_ns)
{
    bool has_fetched = false;
    while (!session_failure(session) &&
           (session->flushed = session->link->methods->flush(session->link)) && !has_fetched &&
           start_next_message(session, now_ns, &has_fetched))
        continue;
}

/* If it cannot leave at once, the daemon still finds the link closed, or the lease over. */
void send_goodbye(struct session *session)
{
    Gemmd__Wire__Goodbye goodbye = GEMMD__WIRE__GOODBYE__INIT;
    Gemmd__Wire__Request message = GEMMD__WIRE__REQUEST__INIT;
    message.id = window_last_id(&session->window);
    message.body_case = GEMMD__WIRE__REQUEST__BODY_GOODBYE;
    message.goodbye = &goodbye;
    struct batch batch = {.messages = {&message},
                          .count = 1,
                          .envelope_bytes = ENVELOPE_HEADER_BYTES + CONTINUATION_BYTES};
    struct link *link = session->link;
    if (session->welcomed && link->methods->flush(link) && start_message(session, &batch))
        link->methods->flush(link);
}
