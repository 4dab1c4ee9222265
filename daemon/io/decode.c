#include "daemon/io/decode.h"

/* The core's numbers are the wire's, so that they need no translation. */
_Static_assert((int)GEMMD__WIRE__STATUS__STATUS_STORAGE == STATUS_COUNT - 1, "statuses");
_Static_assert((int)GEMMD__WIRE__TYPE__TYPE_BOOL == ELEMENT_COUNT - 1, "types");
_Static_assert((int)GEMMD__WIRE__ACTIVATION__ACTIVATION_SILU == ACTIVATION_COUNT - 1,
               "activations");
_Static_assert((int)GEMMD__WIRE__RAGGED__RAGGED_K == RAGGED_COUNT - 1, "ragged kinds");
_Static_assert((int)GEMMD__WIRE__PRIORITY__PRIORITY_HIGH == PRIORITY_COUNT - 1, "priorities");

enum status decode_check_known(const ProtobufCMessage *message, struct error *error)
{
    if (message->n_unknown_fields == 0)
        return STATUS_OK;
    return failure(error, STATUS_UNSUPPORTED, "gemmd %s does not know field %u of %s",
                   GEMMD_RELEASE, message->unknown_fields[0].tag, message->descriptor->short_name);
}

/* The functions below go on after a refusal, which keeps the last reason: a refused write must
 * still say which tensor it was for. */

static int decode_enum(const char *name, int value, int count, struct error *refusal)
{
    if (value >= 0 && value < count)
        return value;
    error_format(refusal, STATUS_UNSUPPORTED, "gemmd %s does not know the %s %d", GEMMD_RELEASE,
                 name, value);
    return 0;
}

static struct text decode_text(ProtobufCBinaryData bytes)
{
    return (struct text){bytes.len ? (const char *)bytes.data : "", bytes.len};
}

static struct place decode_place(const Gemmd__Wire__Place *message, struct error *refusal)
{
    if (!message)
        return (struct place){.kind = PLACE_NONE};
    struct place place = {.member = message->member, .offset_bytes = message->offset_bytes};
    decode_check_known(&message->base, refusal);
    if (message->base_case == GEMMD__WIRE__PLACE__BASE_HANDLE) {
        place.kind = PLACE_HANDLE;
        place.handle = message->handle;
    } else if (message->base_case == GEMMD__WIRE__PLACE__BASE_STREAM && message->stream) {
        place.kind = PLACE_STREAM;
    }
    return place;
}

static void decode_view(const Gemmd__Wire__View *message, struct view *view, struct error *refusal)
{
    view->given = message != NULL;
    view->place = decode_place(message ? message->place : NULL, refusal);
    if (!message)
        return;
    decode_check_known(&message->base, refusal);
    view->matrix = (struct matrix){.type = (enum element)message->type,
                                   .groups = message->groups ? message->groups : 1,
                                   .rows = message->rows,
                                   .cols = message->cols,
                                   .group_stride = message->group_stride,
                                   .row_stride = message->row_stride,
                                   .col_stride = message->col_stride};
}

static void decode_list(const Gemmd__Wire__Problem *message, struct arena *arena,
                        struct problem_request *problem, struct error *refusal)
{
    const size_t count = message->n_b_list;
    struct view *list = count <= LIMIT_GROUPS ? arena_take(arena, count * sizeof *list) : NULL;
    if (!list) {
        error_format(refusal, STATUS_INVALID, "b_list has %zu weights, but the limit is %d groups",
                     count, LIMIT_GROUPS);
        return;
    }
    for (size_t i = 0; i < count; i++)
        decode_view(message->b_list[i], &list[i], refusal);
    problem->b_list = list;
    problem->b_count = count;
}

static void decode_problem(const Gemmd__Wire__Problem *message, struct arena *arena,
                           struct problem_request *problem, struct error *refusal)
{
    const Gemmd__Wire__View *const views[OPERAND_COUNT] = {[OPERAND_A] = message->a,
                                                           [OPERAND_B] = message->b,
                                                           [OPERAND_C] = message->c,
                                                           [OPERAND_BIAS] = message->bias,
                                                           [OPERAND_SCALE_A] = message->scale_a,
                                                           [OPERAND_SCALE_B] = message->scale_b,
                                                           [OPERAND_SIZES] = message->sizes,
                                                           [OPERAND_D] = message->d};
    for (int operand = 0; operand < OPERAND_COUNT; operand++)
        decode_view(views[operand], &problem->views[operand], refusal);
    if (message->n_b_list)
        decode_list(message, arena, problem, refusal);
    problem->alpha = message->optional_alpha_case ? message->alpha : 1;
    problem->beta = message->beta;
    problem->activation = decode_enum("activation", message->activation, ACTIVATION_COUNT, refusal);
    problem->ragged = decode_enum("ragged kind", message->ragged, RAGGED_COUNT, refusal);
    problem->tf32 = message->tf32;
    if (message->withdrawn)
        error_format(refusal, STATUS_INVALID, "the client withdrew the problem");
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

static void decode_put(const Gemmd__Wire__SetPut *message, struct decoded *decoded)
{
    struct error *refusal = &decoded->refusal;
    decoded->request.set = (struct set_request){.name = decode_text(message->name),
                                                .content = &decoded->content,
                                                .publish = message->publish,
                                                .if_absent = message->if_absent};
    for (size_t i = 0; i < message->n_tensors; i++) {
        const Gemmd__Wire__TensorInfo *tensor = message->tensors[i];
        const struct text name = decode_text(tensor->name);
        struct shape shape = {0};
        decode_shape(tensor->type, tensor->shape, tensor->n_shape, &shape);
        if (decode_check_known(&tensor->base, refusal) ||
            checkpoint_add(&decoded->content, name.data, name.length, &shape, refusal))
            return;
    }
    checkpoint_finish(&decoded->content, refusal);
}

static struct transfer_request decode_transfer(const Gemmd__Wire__Place *tensor,
                                               const Gemmd__Wire__Place *host, uint64_t size_bytes,
                                               struct error *refusal)
{
    return (struct transfer_request){decode_place(tensor, refusal), decode_place(host, refusal),
                                     size_bytes};
}

static enum request_kind decode_body(const Gemmd__Wire__Request *message, struct arena *arena,
                                     struct decoded *decoded)
{
    struct request *request = &decoded->request;
    struct error *refusal = &decoded->refusal;
    switch (message->body_case) {
    case GEMMD__WIRE__REQUEST__BODY_PROBLEM:
        decode_problem(message->problem, arena, &request->problem, refusal);
        return REQUEST_PROBLEM;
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
    case GEMMD__WIRE__REQUEST__BODY_SET_OPEN:
        request->set.name = decode_text(message->set_open->name);
        request->set.version = decode_text(message->set_open->version);
        return REQUEST_SET_OPEN;
    case GEMMD__WIRE__REQUEST__BODY_SET_LIST:
        request->set.name = decode_text(message->set_list->after);
        return REQUEST_SET_LIST;
    case GEMMD__WIRE__REQUEST__BODY_SET_REMOVE:
        request->set.name = decode_text(message->set_remove->name);
        return REQUEST_SET_REMOVE;
    default:
        error_format(refusal, STATUS_INVALID, "the request has no body, or is a second Hello");
        return REQUEST_UNKNOWN;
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
    if (request->kind == REQUEST_SET_PUT ||
        (request->kind == REQUEST_PROBLEM && request->problem.b_count))
        request->encoded_bytes = (uint32_t)protobuf_c_message_get_packed_size(&message->base);
    request->refusal = refusal->status ? refusal : NULL;
}

void decoded_fini(struct decoded *decoded)
{
    checkpoint_fini(&decoded->content);
}
