#include "client/lib/api/encoder.h"

#include "client/lib/api/submit.h"
#include "client/lib/api/transfer.h"
#include "proto/base/limits.h"

enum status encoder_begin(struct encoder *encoder, size_t view_count, gemmd_priority priority,
                          uint32_t deadline_ms, struct error *error)
{
    if (view_count > LIMIT_REQUEST_VIEWS)
        return failure(error, STATUS_INVALID, "the request has %zu views, but the limit is %d",
                       view_count, LIMIT_REQUEST_VIEWS);
    if (!(encoder->request = submit_request(encoder->connection, view_count)))
        return out_of_memory(error);
    encoder->request->message.priority = (Gemmd__Wire__Priority)priority;
    encoder->request->message.deadline_ms = deadline_ms;
    return STATUS_OK;
}

static enum access access_to(const struct given *given)
{
    return operand_traits[given->operand].written ? ACCESS_WRITE : ACCESS_READ;
}

static enum status place_in_tensor(struct encoder *encoder, struct binding *binding,
                                   const struct given *given, struct error *error)
{
    const gemmd_view *view = given->view;
    const char *name = given_name(given);
    const struct handle *tensor =
        handle_find(connection_handles(encoder->connection), HANDLE_TENSOR, view->tensor, error);
    if (!tensor)
        return failure(error, STATUS_INVALID, "%s: %s", name, error->message);
    if (resident_check(tensor->resident, error))
        return STATUS_STALE;
    if (view->offset < 0)
        return failure(error, STATUS_INVALID, "%s starts %" PRId64 " elements before its tensor",
                       name, -view->offset);
    resident_place(tensor->resident, tensor->member,
                   (uint64_t)view->offset * element_size(given->matrix.type), access_to(given),
                   encoder->request, binding);
    return STATUS_OK;
}

static enum status check_overlap(struct encoder *encoder, const struct given *given,
                                 struct error *error)
{
    const struct matrix *matrix = &given->matrix;
    const char *name = given_name(given);
    const bool is_c = given->operand == OPERAND_C;
    for (const struct given *output = encoder->outputs;
         output < encoder->outputs + encoder->output_count; output++)
        if (!(is_c && matrix_equals(matrix, &output->matrix)) &&
            overlap_between(&encoder->search, matrix, &output->matrix))
            return failure(
                error, STATUS_INVALID, "%s overlaps %s%s%s", operand_name(output->operand), name,
                is_c ? " without being the same view" : "", overlap_doubt(&encoder->search));
    if (access_to(given) == ACCESS_READ)
        return STATUS_OK;
    encoder->outputs[encoder->output_count++] = *given;
    if (overlap_within(&encoder->search, matrix))
        return failure(error, STATUS_INVALID,
                       "%s overlaps itself: it is " SHAPE " with strides %" PRId64 " and %" PRId64
                       "%s",
                       name, SHAPE_OF(matrix), matrix->row_stride, matrix->col_stride,
                       overlap_doubt(&encoder->search));
    return STATUS_OK;
}

static enum status place_in_memory(struct encoder *encoder, struct binding *binding,
                                   const struct given *given, struct error *error)
{
    const char *name = given_name(given);
    if (!given->view->data)
        return failure(error, STATUS_INVALID,
                       "%s is %" PRId64 "x%" PRId64 ", but has neither data nor a tensor", name,
                       given->matrix.rows, given->matrix.cols);
    if (check_overlap(encoder, given, error))
        return STATUS_INVALID;
    return blocks_place(connection_blocks(encoder->connection), &encoder->request->streams, binding,
                        &given->matrix, access_to(given), name, error);
}

enum status encoder_add(struct encoder *encoder, const struct given *given,
                        Gemmd__Wire__View **field, struct error *error)
{
    struct binding *binding = request_add_binding(encoder->request);
    binding_describe(binding, given->view);
    *field = &binding->view;
    if (!given->is_used)
        return STATUS_OK;
    binding->view.place = &binding->place;
    return given->view->tensor ? place_in_tensor(encoder, binding, given, error)
                               : place_in_memory(encoder, binding, given, error);
}

enum status encoder_add_view(struct encoder *encoder, enum operand operand, const gemmd_view *view,
                             Gemmd__Wire__View **field, struct error *error)
{
    struct given given = {.view = view, .operand = operand, .is_used = true};
    if (view_is_absent(view))
        return STATUS_OK;
    return given_read(&given, error) ? error->status : encoder_add(encoder, &given, field, error);
}

enum status encoder_blame_listed(enum operand operand, size_t index, struct error *error)
{
    return failure(error, error->status, "%s[%zu]: %s", operand_list_name(operand), index,
                   error->message);
}

gemmd_status encoder_finish(struct encoder *encoder, enum status status,
                            const gemmd_view *const *outputs, gemmd_call **call,
                            struct error *error)
{
    gemmd *connection = encoder->connection;
    if (status == STATUS_OK)
        return connection_leave(connection, submit_one(connection, encoder->request, call, error),
                                error);
    if (encoder->request)
        request_end(encoder->request, error);
    for (; *outputs; outputs++)
        transfer_fail_write(connection, *outputs);
    return connection_leave(connection, status, error);
}
