#include "daemon/io/link/decode.h"

#include "daemon/io/link/decode_compute.h"

/* The core's numbers are the wire's, so that they need no translation. */
_Static_assert((int)GEMMD__WIRE__STATUS__STATUS_STORAGE == STATUS_COUNT - 1, "statuses");
_Static_assert((int)GEMMD__WIRE__TYPE__TYPE_E3M2 == ELEMENT_COUNT - 1, "types");
_Static_assert((int)GEMMD__WIRE__PRIORITY__PRIORITY_HIGH == PRIORITY_COUNT - 1, "priorities");

static struct text decode_text(ProtobufCBinaryData bytes)
{
    return (struct text){bytes.len ? (const char *)bytes.data : "", bytes.len};
}

/* A rank past the limit is kept, for shape_check to refuse. */
static void decode_shape(Gemmd__Wire__Type type, const int64_t *sides, size_t rank,
                         struct shape *shape)
{
    shape->type = (enum element)type;
    shape->rank = (int)rank;
    for (size_t i = 0; i < rank && i < LIMIT_RANK; i++)
        shape->sides[i] = sides[i];
}

static void decode_listing(const Gemmd__Wire__SetPut *message, struct decoded *decoded)
{
    const uint64_t input_bytes = decoded->request.input_bytes;
    if (message->listed_count > LIMIT_SET_TENSORS)
        error_format(&decoded->refusal, STATUS_INVALID, "a set holds at most %d tensors",
                     LIMIT_SET_TENSORS);
    else if (message->n_tensors || !message->listing_bytes || !message->listed_count ||
             message->listing_bytes > input_bytes)
        error_format(&decoded->refusal, STATUS_INVALID,
                     "a listing has a size and a count, lies in the input, and replaces `tensors`");
    else
        decoded->content = (struct checkpoint){.size_bytes = input_bytes - message->listing_bytes,
                                               .listing_bytes = message->listing_bytes,
                                               .listed_count = message->listed_count};
}

static struct page_request decode_page(const Gemmd__Wire__SetTensors *message,
                                       struct error *refusal)
{
    struct page_request page = {.set = decode_place(message->set, refusal)};
    if (message->choice_case == GEMMD__WIRE__SET_TENSORS__CHOICE_NAME)
        page.name = decode_text(message->name);
    else if (!(page.count = message->count) || page.set.offset_bytes)
        error_format(refusal, STATUS_INVALID, "a page needs a count or a name, and has no offset");
    return page;
}

static void decode_tensors(Gemmd__Wire__TensorInfo *const *tensors, size_t count,
                           struct decoded *decoded)
{
    struct error *refusal = &decoded->refusal;
    for (size_t i = 0; i < count && !refusal->status; i++) {
        const struct text name = decode_text(tensors[i]->name);
        struct shape shape = {0};
        decode_shape(tensors[i]->type, tensors[i]->shape, tensors[i]->n_shape, &shape);
        if (decode_check_known(&tensors[i]->base, refusal) ||
            checkpoint_add(&decoded->content, name.data, name.length, &shape, refusal))
            return;
    }
    checkpoint_finish(&decoded->content, refusal);
}

static void decode_put(const Gemmd__Wire__SetPut *message, struct decoded *decoded)
{
    decoded->request.set = (struct set_request){.name = decode_text(message->name),
                                                .version = decode_text(message->version),
                                                .content = &decoded->content,
                                                .publish = message->publish,
                                                .if_absent = message->if_absent};
    if (message->listing_bytes || message->listed_count)
        decode_listing(message, decoded);
    if (message->n_tensors > LIMIT_UNPAGED_TENSORS)
        error_format(&decoded->refusal, STATUS_INVALID,
                     "a put of more than %d tensors needs a listing", LIMIT_UNPAGED_TENSORS);
    decode_tensors(message->tensors, message->n_tensors, decoded);
}

static void decode_append(const Gemmd__Wire__SetAppend *message, struct decoded *decoded)
{
    decoded->request.set = (struct set_request){.name = decode_text(message->name),
                                                .version = decode_text(message->version),
                                                .content = &decoded->content,
                                                .publish = message->publish};
    if (message->n_tensors > LIMIT_UNPAGED_TENSORS)
        error_format(&decoded->refusal, STATUS_INVALID, "an append adds to at most %d tensors",
                     LIMIT_UNPAGED_TENSORS);
    decode_tensors(message->tensors, message->n_tensors, decoded);
}

static struct transfer_request decode_transfer(const Gemmd__Wire__Place *tensor,
                                               const Gemmd__Wire__Place *host, uint64_t size_bytes,
                                               struct error *refusal)
{
    return (struct transfer_request){decode_place(tensor, refusal), decode_place(host, refusal),
                                     size_bytes};
}

/* An operator's requests. */
static enum request_kind decode_operation(const Gemmd__Wire__Request *message,
                                          struct request *request, struct error *refusal)
{
    switch (message->body_case) {
    case GEMMD__WIRE__REQUEST__BODY_SET_LOAD:
        request->set.name = decode_text(message->set_load->name);
        request->set.path = decode_text(message->set_load->path);
        return REQUEST_SET_LOAD;
    case GEMMD__WIRE__REQUEST__BODY_SET_UNLOAD:
        request->set.name = decode_text(message->set_unload->name);
        return REQUEST_SET_UNLOAD;
    case GEMMD__WIRE__REQUEST__BODY_SET_WARM:
        request->set.name = decode_text(message->set_warm->name);
        return REQUEST_SET_WARM;
    case GEMMD__WIRE__REQUEST__BODY_SESSION_LIST:
        return REQUEST_SESSION_LIST;
    case GEMMD__WIRE__REQUEST__BODY_SESSION_END:
        request->session = message->session_end->session;
        return REQUEST_SESSION_END;
    default:
        error_format(refusal, STATUS_INVALID, "the request has no body, or is a second Hello");
        return REQUEST_UNKNOWN;
    }
}

static enum request_kind decode_body(const Gemmd__Wire__Request *message, struct arena *arena,
                                     struct decoded *decoded)
{
    struct request *request = &decoded->request;
    struct error *refusal = &decoded->refusal;
    if (decode_compute(message, arena, &request->compute, refusal))
        return message->body_case == GEMMD__WIRE__REQUEST__BODY_KEEP ? REQUEST_KEEP
                                                                     : REQUEST_COMPUTE;
    switch (message->body_case) {
    case GEMMD__WIRE__REQUEST__BODY_CHUNK:
        return REQUEST_CHUNK;
    case GEMMD__WIRE__REQUEST__BODY_CANCEL:
        return REQUEST_CANCEL;
    case GEMMD__WIRE__REQUEST__BODY_PING:
        return REQUEST_PING;
    case GEMMD__WIRE__REQUEST__BODY_STATS:
        return REQUEST_STATS;
    case GEMMD__WIRE__REQUEST__BODY_CLOSE:
        request->handle = message->close->handle;
        return REQUEST_CLOSE;
    case GEMMD__WIRE__REQUEST__BODY_REGION_CREATE:
        request->size_bytes = message->region_create->size_bytes;
        return REQUEST_REGION_CREATE;
    case GEMMD__WIRE__REQUEST__BODY_TENSOR_CREATE:
        decode_shape(message->tensor_create->type, message->tensor_create->shape,
                     message->tensor_create->n_shape, &request->shape);
        return REQUEST_TENSOR_CREATE;
    case GEMMD__WIRE__REQUEST__BODY_TENSOR_WRITE:
        request->transfer =
            decode_transfer(message->tensor_write->tensor, message->tensor_write->from,
                            message->tensor_write->size_bytes, refusal);
        return REQUEST_TENSOR_WRITE;
    case GEMMD__WIRE__REQUEST__BODY_TENSOR_READ:
        request->transfer = decode_transfer(message->tensor_read->tensor, message->tensor_read->to,
                                            message->tensor_read->size_bytes, refusal);
        return REQUEST_TENSOR_READ;
    case GEMMD__WIRE__REQUEST__BODY_SET_PUT:
        decode_put(message->set_put, decoded);
        return REQUEST_SET_PUT;
    case GEMMD__WIRE__REQUEST__BODY_SET_APPEND:
        decode_append(message->set_append, decoded);
        return REQUEST_SET_APPEND;
    case GEMMD__WIRE__REQUEST__BODY_SET_OPEN:
        request->set.name = decode_text(message->set_open->name);
        request->set.version = decode_text(message->set_open->version);
        return REQUEST_SET_OPEN;
    case GEMMD__WIRE__REQUEST__BODY_SET_TENSORS:
        request->page = decode_page(message->set_tensors, refusal);
        return REQUEST_SET_TENSORS;
    case GEMMD__WIRE__REQUEST__BODY_SET_LIST:
        request->set.name = decode_text(message->set_list->after);
        return REQUEST_SET_LIST;
    case GEMMD__WIRE__REQUEST__BODY_SET_REMOVE:
        request->set.name = decode_text(message->set_remove->name);
        return REQUEST_SET_REMOVE;
    default:
        return decode_operation(message, request, refusal);
    }
}

void decode_request(const Gemmd__Wire__Request *message, struct arena *arena,
                    struct decoded *decoded)
{
    struct request *request = &decoded->request;
    struct error *refusal = &decoded->refusal;
    refusal->status = STATUS_OK;
    decoded->content = (struct checkpoint){0};
    *request = (struct request){.id = message->id,
                                .input_bytes = message->input_bytes,
                                .payload_bytes = message->payload_bytes,
                                .deadline_ms = message->deadline_ms};
    request->priority = decode_enum("priority", message->priority, PRIORITY_COUNT, refusal);
    request->kind = decode_body(message, arena, decoded);
    if (message->body_case) /* Every body is a message, at the same place. */
        decode_check_known(&message->problem->base, refusal);
    decode_check_known(&message->base, refusal);
    /* Sizing a message is slow, and only one with a list in it can be large. */
    if (request->kind == REQUEST_SET_PUT || request->kind == REQUEST_SET_APPEND ||
        request->kind == REQUEST_KEEP ||
        (request->kind == REQUEST_COMPUTE && request->compute.listed_count))
        request->encoded_bytes = (uint32_t)protobuf_c_message_get_packed_size(&message->base);
    request->refusal = refusal->status ? refusal : NULL;
}

void decoded_fini(struct decoded *decoded)
{
    checkpoint_fini(&decoded->content);
}
