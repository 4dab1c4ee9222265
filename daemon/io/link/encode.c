#include "daemon/io/link/encode.h"

#include <string.h>

#include "daemon/core/core.h"
#include "daemon/core/sets/set.h"
#include "daemon/io/link/records.h"
#include "proto/wire/features.h"
#include "proto/wire/gemmd.pb-c.h"

/* `count` initialised messages, and the array of pointers to them that protobuf-c wants. */
static void *make_messages(struct arena *arena, const ProtobufCMessageDescriptor *type,
                           size_t count)
{
    void **pointers = arena_take(arena, count * sizeof *pointers);
    char *messages = arena_take(arena, count * type->sizeof_message);
    if (!pointers || !messages)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        pointers[i] = messages + i * type->sizeof_message;
        protobuf_c_message_init(type, pointers[i]);
    }
    return pointers;
}

static void *make_message(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_take(arena, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

static ProtobufCBinaryData bytes_of(const void *data, size_t size_bytes)
{
    return (ProtobufCBinaryData){size_bytes, (uint8_t *)data};
}

static bool encode_tensor(const struct members *members, size_t member, struct arena *arena,
                          Gemmd__Wire__TensorInfo *info)
{
    struct array *array = &members_index(members)->arrays[member];
    const int64_t rows = members_last_piece(members, member)->rows;
    info->name = bytes_of(array->name, strlen(array->name));
    info->type = (Gemmd__Wire__Type)array->shape.type;
    info->n_shape = (size_t)array->shape.rank;
    info->shape = array->shape.sides;
    if (rows == array->shape.sides[0])
        return true;
    if (!(info->shape = arena_take(arena, info->n_shape * sizeof rows)))
        return false;
    memcpy(info->shape, array->shape.sides, info->n_shape * sizeof rows);
    info->shape[0] = rows;
    return true;
}

static bool encode_set(struct set *set, const struct result *result, struct arena *arena,
                       Gemmd__Wire__SetInfo *info)
{
    info->name = set->full_name;
    info->version = set->version;
    info->published = set->published;
    info->size_bytes = set->size_bytes;
    info->tensor_count = (uint32_t)members_index(&set->members)->count;
    info->n_tensors = result->member_count;
    info->first_member = result->first_member;
    info->tensors = make_messages(arena, &gemmd__wire__tensor_info__descriptor, info->n_tensors);
    for (size_t i = 0; info->tensors && i < info->n_tensors; i++)
        if (!encode_tensor(&set->members, result->first_member + i, arena, info->tensors[i]))
            return false;
    return info->tensors != NULL;
}

static Gemmd__Wire__Limits *encode_limits(struct arena *arena)
{
    Gemmd__Wire__Limits *limits = make_message(arena, &gemmd__wire__limits__descriptor);
    if (!limits)
        return NULL;
    limits->envelope_bytes = LIMIT_ENVELOPE_BYTES;
    limits->payload_bytes = LIMIT_PAYLOAD_BYTES;
    limits->message_requests = LIMIT_MESSAGE_REQUESTS;
    limits->open_requests = LIMIT_OPEN_REQUESTS;
    limits->open_envelope_bytes = LIMIT_OPEN_ENVELOPE_BYTES;
    limits->eager_bytes = LIMIT_EAGER_BYTES;
    limits->eager_window_bytes = LIMIT_EAGER_WINDOW_BYTES;
    limits->output_window_bytes = LIMIT_OUTPUT_WINDOW_BYTES;
    return limits;
}

static Gemmd__Wire__Welcome *encode_welcome(const struct attachments *attachments,
                                            struct arena *arena)
{
    static char *features[] = {FEATURE_SET_PAGES, FEATURE_OPERATORS, FEATURE_APPEND,
                               FEATURE_LAYERS,    FEATURE_TOPK,      FEATURE_BATCHES,
                               FEATURE_QUANTIZED, "regions",         RECORD_FEATURE};
    const struct session *session = attachments->welcomed;
    size_t count = 0;
    while (core_device(session, count))
        count++;
    Gemmd__Wire__Welcome *welcome = make_message(arena, &gemmd__wire__welcome__descriptor);
    Gemmd__Wire__DeviceInfo **devices =
        make_messages(arena, &gemmd__wire__device_info__descriptor, count);
    if (!welcome || !devices || !(welcome->limits = encode_limits(arena)))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        devices[i]->name = (char *)core_device(session, i)->name;
        devices[i]->model = (char *)core_device(session, i)->model;
    }
    welcome->version = PROTOCOL_VERSION;
    welcome->features = features;
    /* The last two are not for every session. */
    welcome->n_features =
        sizeof features / sizeof *features - !session->local - !attachments->has_records;
    welcome->token = bytes_of(attachments->token, TOKEN_BYTES);
    welcome->instance = bytes_of(attachments->instance, TOKEN_BYTES);
    welcome->release = GEMMD_RELEASE;
    welcome->tenant = session->tenant->stats.name;
    welcome->devices = devices;
    welcome->n_devices = count;
    welcome->device = (uint32_t)session->vault->index;
    welcome->lease_ms = session->local ? 0 : session->host->settings.lease_ms;
    return welcome;
}

static bool encode_result(const struct reply *reply, const struct attachments *attachments,
                          struct arena *arena, Gemmd__Wire__Result *message)
{
    const struct result *result = reply->result;
    if (reply->error) {
        message->status = (Gemmd__Wire__Status)reply->error->status;
        message->message = (char *)reply->error->message;
        return true;
    }
    if (attachments->welcomed)
        return (message->welcome = encode_welcome(attachments, arena)) != NULL;
    message->handle = result->handle;
    if (result->of_sessions)
        return (message->sessions_json = (char *)attachments->json) != NULL;
    if (result->with_stats)
        return (message->stats_json = (char *)attachments->json) != NULL;
    if (result->set_count == 0)
        return true;
    message->n_sets = result->set_count;
    message->sets = make_messages(arena, &gemmd__wire__set_info__descriptor, result->set_count);
    for (size_t i = 0; message->sets && i < result->set_count; i++)
        if (!encode_set(result->sets[i], result, arena, message->sets[i]))
            return false;
    return message->sets != NULL;
}

static bool encode_reply(const struct reply *reply, const struct attachments *attachments,
                         struct arena *arena, Gemmd__Wire__Reply *message)
{
    message->id = reply->id;
    message->payload_bytes = reply->payload_bytes;
    switch (reply->kind) {
    case REPLY_RESULT:
        message->body_case = GEMMD__WIRE__REPLY__BODY_RESULT;
        return (message->result = make_message(arena, &gemmd__wire__result__descriptor)) &&
               encode_result(reply, attachments, arena, message->result);
    case REPLY_OUTPUT:
        message->body_case = GEMMD__WIRE__REPLY__BODY_OUTPUT;
        return (message->output = make_message(arena, &gemmd__wire__output__descriptor)) != NULL;
    case REPLY_CREDIT:
        message->body_case = GEMMD__WIRE__REPLY__BODY_CREDIT;
        if ((message->credit = make_message(arena, &gemmd__wire__credit__descriptor)))
            message->credit->end_bytes = reply->credit_bytes;
        return message->credit != NULL;
    default:
        message->body_case = GEMMD__WIRE__REPLY__BODY_PROBE;
        return (message->probe = make_message(arena, &gemmd__wire__probe__descriptor)) != NULL;
    }
}

static bool pack_any(const struct attachments *attachments, struct arena *arena,
                     struct outgoing *outgoing)
{
    Gemmd__Wire__DaemonEnvelope envelope = GEMMD__WIRE__DAEMON_ENVELOPE__INIT;
    envelope.n_replies = outgoing->reply_count;
    if (!(envelope.replies =
              make_messages(arena, &gemmd__wire__reply__descriptor, envelope.n_replies)))
        return false;
    for (size_t i = 0; i < envelope.n_replies; i++)
        if (!encode_reply(&outgoing->replies[i], attachments, arena, envelope.replies[i]))
            return false;
    const size_t size_bytes = gemmd__wire__daemon_envelope__get_packed_size(&envelope);
    uint8_t *packed =
        size_bytes <= LIMIT_REPLY_ENVELOPE_BYTES ? arena_take(arena, size_bytes) : NULL;
    if (!packed)
        return false;
    outgoing->envelope = packed;
    outgoing->envelope_bytes = (uint32_t)gemmd__wire__daemon_envelope__pack(&envelope, packed);
    return true;
}

/* A Result that says only "done", as a product's does. */
static bool is_bare(const struct reply *reply)
{
    const struct result *result = reply->result;
    return reply->kind == REPLY_RESULT && !reply->error && result && !result->handle &&
           !result->with_stats && result->set_count == 0;
}

static uint8_t *put_number(uint8_t *at, unsigned field, uint64_t value)
{
    if (value == 0)
        return at;
    *at++ = (uint8_t)(field << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* protobuf-c visits every field of a message twice, which would be a tenth of what a small product
 * costs the daemon. */
static bool pack_bare(struct arena *arena, struct outgoing *outgoing)
{
    enum {
        ENVELOPE_REPLIES = 1,
        REPLY_ID = 1,
        REPLY_PAYLOAD_BYTES = 2,
        MOST_REPLY_BYTES = 24
    };
    uint8_t *const packed = arena_take(arena, outgoing->reply_count * MOST_REPLY_BYTES),
                   *at = packed;
    if (!packed)
        return false;
    for (size_t i = 0; i < outgoing->reply_count; i++) {
        uint8_t *const head = at;
        at = put_number(head + 2, REPLY_ID, outgoing->replies[i].id);
        at = put_number(at, REPLY_PAYLOAD_BYTES, outgoing->replies[i].payload_bytes);
        *at++ = GEMMD__WIRE__REPLY__BODY_RESULT << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
        *at++ = 0;
        head[0] = ENVELOPE_REPLIES << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
        head[1] = (uint8_t)(at - (head + 2));
    }
    outgoing->envelope = packed;
    outgoing->envelope_bytes = (uint32_t)(at - packed);
    return true;
}

static bool pack_records(struct arena *arena, struct outgoing *outgoing)
{
    const size_t size_bytes = records_bytes(outgoing->reply_count);
    struct record_head *packed = arena_take(arena, size_bytes);
    if (!packed)
        return false;
    records_encode(outgoing->replies, outgoing->reply_count, packed);
    outgoing->envelope = packed;
    outgoing->envelope_bytes = (uint32_t)size_bytes;
    return true;
}

bool encode_replies(const struct reply *replies, size_t count,
                    const struct attachments *attachments, struct arena *arena,
                    struct outgoing *outgoing)
{
    bool bare = true;
    *outgoing = (struct outgoing){.replies = replies, .reply_count = count};
    for (size_t i = 0; i < count; i++) {
        outgoing->payload_bytes += replies[i].payload_bytes;
        bare = bare && is_bare(&replies[i]);
    }
    if (!bare)
        return pack_any(attachments, arena, outgoing);
    return attachments->has_records ? pack_records(arena, outgoing) : pack_bare(arena, outgoing);
}

void encode_payload(const struct outgoing *outgoing, void *to)
{
    for (size_t i = 0; i < outgoing->reply_count; i++) {
        const struct reply *reply = &outgoing->replies[i];
        if (reply->payload_bytes)
            to = mempcpy(to, reply->payload, reply->payload_bytes);
    }
}
