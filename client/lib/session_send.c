/* Fills messages from a session's requests: new ones in order while the windows have room, then
 * Cancels and Chunks. Those pass a queue that waits for room, since the room may depend on them. */
#include "client/lib/session.h"

#include "client/lib/call.h"
#include "client/lib/stream.h"

enum {
    /* Room that is kept back, so that a busy daemon can always be asked for a sign of life. */
    PING_REQUESTS = 4,
    PING_ENVELOPE_BYTES = 1024,

    ENVELOPE_HEADER_BYTES = 128, /* At least the token and received_bytes... */
    CONTINUATION_BYTES = 32      /* ...and a Chunk or a Cancel. */
};

/* The longest that output goes unacknowledged over ZeroMQ. A daemon that shuts down waits for it.
 */
#define ACKNOWLEDGEMENT_NS (250 * MILLISECOND_NS)

struct batch {
    Gemmd__Wire__Request *messages[LIMIT_MESSAGE_REQUESTS];
    size_t count, envelope_bytes, payload_bytes;
};

void session_submit(struct session *session, struct request *request, enum request_turn turn)
{
    request_measure(request);
    list_append(turn == REQUEST_FIRST ? session->queue.next : &session->queue, &request->node);
    session->queued_count++;
}

bool session_has_unsent(const struct session *session)
{
    return session->queued_count > 0 || !list_is_empty(&session->continuing) || !session->flushed;
}

struct request *session_find(const struct session *session, uint64_t id)
{
    struct request *request = session->slots[id % LIMIT_OPEN_REQUESTS];
    return request && request->message.id == id ? request : NULL;
}

static void open_request(struct session *session, struct request *request)
{
    const uint16_t slot = session->free_slots[session->open_count++];
    session->slots[slot] = request;
    request->message.id = ++session->serial * LIMIT_OPEN_REQUESTS + slot;
    session->open_envelope_bytes += request->envelope_bytes;
    session->open_eager_bytes += request->eager ? request->input_bytes : 0;
    list_remove(&request->node);
    session->queued_count--;
}

void session_close_request(struct session *session, const struct request *request)
{
    const uint16_t slot = request->message.id % LIMIT_OPEN_REQUESTS;
    session->slots[slot] = NULL;
    session->free_slots[--session->open_count] = slot;
    session->open_envelope_bytes -= request->envelope_bytes;
    session->open_eager_bytes -= request->eager ? request->input_bytes : 0;
}

static void cancel_queued(struct session *session, struct request *request)
{
    static const struct error cancelled = {STATUS_CANCELLED, "cancelled before it was sent"};
    struct request *marker =
        request->written ? request_failed_write(request->connection, request->written) : NULL;
    if (marker) {
        request_measure(marker);
        list_append(&request->node, &marker->node);
    } else {
        session->queued_count--;
    }
    request_end(request, &cancelled);
}

void session_cancel(struct session *session, const struct gemmd_call *call)
{
    list_for_each(struct request, request, &session->queue, node)
        if (request->call == call)
            cancel_queued(session, request);
    for (int slot = 0; slot < LIMIT_OPEN_REQUESTS; slot++) {
        struct request *request = session->slots[slot];
        if (!request || request->call != call || request->cancelled)
            continue;
        request->cancelled = true;
        list_remove(&request->node);
        list_append(session->continuing.next, &request->node);
    }
}

static bool has_room(const struct session *session, const struct request *request,
                     uint64_t eager_bytes)
{
    const bool is_own_ping =
        request->message.body_case == GEMMD__WIRE__REQUEST__BODY_PING && !request->call;
    const size_t kept_requests = is_own_ping ? 0 : PING_REQUESTS;
    const size_t kept_bytes = is_own_ping ? 0 : PING_ENVELOPE_BYTES;
    return session->open_count + kept_requests < LIMIT_OPEN_REQUESTS &&
           session->open_envelope_bytes + request->envelope_bytes + kept_bytes <=
               LIMIT_OPEN_ENVELOPE_BYTES &&
           session->open_eager_bytes + eager_bytes <= LIMIT_EAGER_WINDOW_BYTES;
}

static bool fits(const struct batch *batch, size_t envelope_bytes)
{
    return batch->count < LIMIT_MESSAGE_REQUESTS &&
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

/* False when the first of the queue has to wait, for room or for the next message. */
static bool add_first_queued(struct session *session, struct batch *batch)
{
    struct request *request = list_first(&session->queue, struct request, node);
    if (!request)
        return false;
    if (!staging_prepare(session, request)) /* It may have put a request of its own first. */
        return session->queue.next != &request->node;

    const uint64_t stream_bytes = request->stage ? 0 : request->input_bytes;
    request->eager = stream_bytes > 0 && stream_bytes <= LIMIT_EAGER_BYTES &&
                     request->message.body_case != GEMMD__WIRE__REQUEST__BODY_SET_PUT;
    const uint64_t eager_bytes = request->eager ? stream_bytes : 0;
    if (!has_room(session, request, eager_bytes) || !fits(batch, request->envelope_bytes) ||
        (batch->count > 0 && batch->payload_bytes + eager_bytes > session->link->batch_bytes))
        return false;
    open_request(session, request);
    request->message.input_bytes = stream_bytes;
    add(batch, request, request->envelope_bytes, eager_bytes);
    return true;
}

/* The request itself has been sent, so its structs are free to hold what follows it. */
static bool add_first_continuing(struct session *session, struct batch *batch)
{
    struct request *request = list_first(&session->continuing, struct request, node);
    if (!request || !fits(batch, CONTINUATION_BYTES) ||
        (!request->cancelled && batch->payload_bytes >= session->link->batch_bytes))
        return false;
    const uint64_t id = request->message.id;
    gemmd__wire__request__init(&request->message);
    request->message.id = id;

    const uint64_t allowed_bytes =
        request->cancelled ? 0 : request->credit_bytes - request->sent_bytes;
    const uint64_t chunk_bytes =
        least(allowed_bytes, session->link->batch_bytes - batch->payload_bytes);
    if (request->cancelled)
        request_set_body(request, cancel, CANCEL);
    else
        request_set_body(request, chunk, CHUNK);
    add(batch, request, CONTINUATION_BYTES, chunk_bytes);
    if (chunk_bytes == allowed_bytes)
        list_remove(&request->node);
    return true;
}

/* Gives the place for the payload, or NULL after failing the session. */
static uint8_t *start_message(struct session *session, struct batch *batch)
{
    Gemmd__Wire__ClientEnvelope envelope = GEMMD__WIRE__CLIENT_ENVELOPE__INIT;
    envelope.token = (ProtobufCBinaryData){session->token_bytes, session->token};
    envelope.received_bytes = session->acknowledged_bytes = session->received_bytes;
    envelope.n_requests = batch->count;
    envelope.requests = batch->messages;
    uint8_t *payload = NULL;
    if (buffer_reserve(&session->envelope, batch->envelope_bytes)) {
        const size_t size = gemmd__wire__client_envelope__pack(&envelope, session->envelope.data);
        payload = session->link->methods->start(session->link, session->envelope.data, size,
                                                batch->payload_bytes);
    }
    if (!payload)
        (void)out_of_memory(&session->failure);
    return payload;
}

static void fill_payload(const struct batch *batch, uint8_t *payload)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct request *request = container_of(batch->messages[i], struct request, message);
        const uint32_t size_bytes = request->message.payload_bytes;
        stream_read(request, payload, size_bytes);
        call_count_bytes(request, size_bytes);
        payload += size_bytes;
    }
}

/* A link that is full is already busy showing that the client is alive. */
uint64_t session_envelope_due_ns(const struct session *session)
{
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
           now_ns >= session_envelope_due_ns(session);
}

static bool start_next_message(struct session *session, uint64_t now_ns)
{
    const bool was_idle = session->open_count == 0;
    struct batch batch; /* Not cleared: it is 2 KiB, and this is the hottest path. */
    batch.count = batch.payload_bytes = 0;
    batch.envelope_bytes = ENVELOPE_HEADER_BYTES;
    while (add_first_queued(session, &batch))
        continue;
    while (add_first_continuing(session, &batch))
        continue;
    if (batch.count == 0 && !owes_envelope(session, now_ns))
        return false;
    uint8_t *payload = start_message(session, &batch);
    if (!payload)
        return false;
    fill_payload(&batch, payload);
    session->sent_ns = now_ns;
    if (was_idle) /* Silence counts from when an answer is first owed. */
        session->heard_ns = now_ns;
    return true;
}

void session_send(struct session *session, uint64_t now_ns)
{
    while (!session_failure(session) &&
           (session->flushed = session->link->methods->flush(session->link)) &&
           start_next_message(session, now_ns))
        continue;
}

/* If it cannot leave at once, the daemon still finds the link closed, or the lease over. */
void session_send_goodbye(struct session *session)
{
    Gemmd__Wire__Goodbye goodbye = GEMMD__WIRE__GOODBYE__INIT;
    Gemmd__Wire__Request message = GEMMD__WIRE__REQUEST__INIT;
    message.id = ++session->serial * LIMIT_OPEN_REQUESTS;
    message.body_case = GEMMD__WIRE__REQUEST__BODY_GOODBYE;
    message.goodbye = &goodbye;
    struct batch batch = {{&message}, 1, ENVELOPE_HEADER_BYTES + CONTINUATION_BYTES, 0};
    struct link *link = session->link;
    if (session->welcomed && link->methods->flush(link) && start_message(session, &batch))
        link->methods->flush(link);
}
