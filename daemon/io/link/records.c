#include "daemon/io/link/records.h"

#include <string.h>

#include "daemon/core/core.h"
#include "daemon/io/link/fields.h"

static const char *take(void *to, const char *from, size_t size_bytes)
{
    memcpy(to, from, size_bytes);
    return from + size_bytes;
}

/* Of the problem that starts at `at`, with its views. */
static enum status measure(const char *at, size_t left_bytes, size_t *size_bytes,
                           size_t *payload_bytes, struct error *error)
{
    struct record_problem record = {0};
    if (left_bytes >= sizeof record)
        take(&record, at, sizeof record);
    if (record.operands >> OPERAND_COUNT)
        return failure(error, STATUS_INVALID, "a record has the operands 0x%x, but there are %d",
                       record.operands, OPERAND_COUNT);
    *payload_bytes += record.payload_bytes;
    *size_bytes = sizeof record;
    for (uint32_t operands = record.operands; operands; operands &= operands - 1)
        *size_bytes += sizeof(struct record_view);
    if (*size_bytes > left_bytes)
        return failure(error, STATUS_INVALID, "a record of %zu bytes is cut short at %zu",
                       *size_bytes, left_bytes);
    return STATUS_OK;
}

static enum status check_message(const struct incoming *incoming, struct error *error)
{
    const char *start = incoming->envelope;
    size_t count = 0, payload_bytes = 0, size_bytes;
    for (size_t at = sizeof(struct record_head); at < incoming->envelope_bytes; at += size_bytes) {
        if (measure(start + at, incoming->envelope_bytes - at, &size_bytes, &payload_bytes, error))
            return STATUS_INVALID;
        count++;
    }
    return incoming_check_requests(incoming, count, payload_bytes, error);
}

static const char *decode_view(const char *at, struct view *view)
{
    struct record_view record;
    at = take(&record, at, sizeof record);
    view->given = true;
    view->matrix = (struct matrix){.type = (enum element)record.type,
                                   .groups = record.groups ? record.groups : 1,
                                   .rows = record.rows,
                                   .cols = record.cols,
                                   .group_stride = record.group_stride,
                                   .row_stride = record.row_stride,
                                   .col_stride = record.col_stride};
    view->place = (struct place){.kind = record.handle == RECORD_NO_PLACE ? PLACE_NONE
                                         : record.handle == RECORD_STREAM ? PLACE_STREAM
                                                                          : PLACE_HANDLE,
                                 .member = record.member,
                                 .handle = record.handle > RECORD_STREAM ? record.handle : 0,
                                 .offset_bytes = record.offset_bytes};
    return at;
}

/* A refused one still has its views, since it must damage the tensor that it was to write. */
static const char *decode_problem(const char *at, struct request *request, struct error *refusal)
{
    struct compute_request *problem = &request->compute;
    struct record_problem record;
    at = take(&record, at, sizeof record);
    refusal->status = STATUS_OK;
    *request = (struct request){.kind = REQUEST_COMPUTE};
    request->id = record.id;
    request->input_bytes = record.input_bytes;
    request->payload_bytes = record.payload_bytes;
    request->deadline_ms = record.deadline_ms;
    request->priority = decode_enum("priority", record.priority, PRIORITY_COUNT, refusal);
    const int flags = decode_enum("flags", record.flags, RECORD_FLAGS_END, refusal);
    problem->terms = (struct terms){
        .alpha = record.alpha,
        .beta = record.beta,
        .activation =
            (uint8_t)decode_enum("activation", record.activation, ACTIVATION_COUNT, refusal),
        .ragged = (uint8_t)decode_enum("ragged kind", record.ragged, RAGGED_COUNT, refusal),
        .tf32 = (flags & RECORD_TF32) != 0,
        .row_invariant = (flags & RECORD_ROW_INVARIANT) != 0};
    request->refusal = refusal->status ? refusal : NULL;
    for (uint32_t operands = record.operands; operands; operands &= operands - 1)
        at = decode_view(at, &problem->views[__builtin_ctz(operands)]);
    return at;
}

enum status records_serve(struct session *session, const struct incoming *incoming,
                          struct error *error)
{
    if (check_message(incoming, error))
        return STATUS_INVALID;
    struct record_head head;
    const char *at = take(&head, incoming->envelope, sizeof head);
    const char *end = (const char *)incoming->envelope + incoming->envelope_bytes;
    session_hear(session, head.received_bytes);
    for (const char *payload = incoming->payload; at < end;) {
        struct request request;
        struct error refusal;
        at = decode_problem(at, &request, &refusal);
        request.payload = payload;
        core_dispatch(session, &request);
        payload = request.payload_bytes ? payload + request.payload_bytes : payload;
    }
    return STATUS_OK;
}

void records_encode(const struct reply *replies, size_t count, struct record_head *to)
{
    struct record_result *results = (struct record_result *)(to + 1);
    *to = (struct record_head){0};
    for (size_t i = 0; i < count; i++)
        results[i] = (struct record_result){replies[i].id, replies[i].payload_bytes};
}
