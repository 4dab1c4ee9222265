#include "daemon/core/run/submit.h"

#include <inttypes.h>
#include <sys/param.h>

#include "daemon/core/run/prepare.h"
#include "daemon/core/sets/readout.h"

enum status submit_compute(struct flow *flow, const struct request *request, struct error *error)
{
    struct run *run = prepare_run(flow, &request->compute, request->input_bytes, error);
    if (!run)
        return error->status;
    run_submit(run, request, NULL);
    return STATUS_OK;
}

enum status submit_tensor_create(struct flow *flow, const struct request *request,
                                 struct error *error)
{
    uint64_t size_bytes;
    if (shape_check(&request->shape, &size_bytes, error))
        return error->status;
    struct tensor *tensor = tensor_create(flow->session->vault, size_bytes);
    if (!tensor)
        return failure(error, STATUS_NO_MEMORY, "the daemon has no memory for another tensor");
    struct run *run = prepare_fill(flow, &tensor->buffer, error);
    buffer_drop(&tensor->buffer);
    if (!run)
        return error->status;
    run->creates = true;
    run_submit(run, request, NULL);
    return STATUS_OK;
}

static struct view range_at(const struct transfer_request *transfer, const struct place *place)
{
    return (struct view){
        .given = true, .matrix = matrix_of_bytes(transfer->size_bytes), .place = *place};
}

static enum status check_sides(enum buffer_kind inside, enum buffer_kind outside,
                               struct error *error)
{
    if (!buffer_traits[inside].on_device)
        return failure(error, STATUS_INVALID, "the place to write or read is not a tensor");
    if (buffer_traits[outside].on_device)
        return failure(error, STATUS_INVALID, "a tensor's bytes go by the stream or by a region");
    return STATUS_OK;
}

enum status submit_transfer(struct flow *flow, const struct request *request, struct error *error)
{
    const struct transfer_request *transfer = &request->transfer;
    const bool writes = request->kind == REQUEST_TENSOR_WRITE;
    const enum buffer_kind inside = binding_kind_of(flow->session, &transfer->tensor);
    const enum buffer_kind outside = binding_kind_of(flow->session, &transfer->host);
    if (transfer->size_bytes > (uint64_t)LIMIT_SPAN)
        return failure(error, STATUS_INVALID, "%" PRIu64 " bytes are more than any tensor holds",
                       transfer->size_bytes);
    if (!writes && inside == BUFFER_MEMBER && !buffer_traits[outside].on_device)
        return readout_submit(flow->session, request, error);

    struct compute_request views = {.terms.kind = PLAN_COPY};
    views.views[writes ? OPERAND_D : OPERAND_A] = range_at(transfer, &transfer->tensor);
    views.views[writes ? OPERAND_A : OPERAND_D] = range_at(transfer, &transfer->host);
    struct run *run = prepare_run(flow, &views, request->input_bytes, error);
    if (!run)
        return error->status;
    if (check_sides(inside, outside, error)) {
        run_discard(run);
        return error->status;
    }
    run_submit(run, request, NULL);
    return STATUS_OK;
}

/* ---- Refusals */

/* A view that makes no sense is taken as the whole tensor. */
static struct view sensible_target(const struct session *session, const struct view *given)
{
    const struct claim claim = {.name = "", .view = &given->matrix, .writes = true};
    struct binding binding;
    struct error ignored;
    if (!matrix_check(&given->matrix, "", &ignored) &&
        !binding_init(&binding, session, &given->place, &claim, &ignored)) {
        binding_fini(&binding);
        return (struct view){.given = true, .matrix = given->matrix, .place = given->place};
    }
    const uint64_t handle = given->place.handle;
    return (struct view){.given = true,
                         .matrix =
                             matrix_of_bytes(handles_find(&session->handles, handle)->size_bytes),
                         .place = {.kind = PLACE_HANDLE, .handle = handle}};
}

/* Gives whether the view is in a tensor, and then makes it one of the fill's. */
static bool add_target(const struct session *session, const struct view *view, enum operand operand,
                       struct compute_request *fill)
{
    if (!buffer_traits[binding_kind_of(session, &view->place)].ordered)
        return false;
    *compute_view(fill, operand) = sensible_target(session, view);
    return true;
}

/* Gives `fill` what the request would have written of tensors. False if that is nothing. */
static bool find_targets(const struct session *session, const struct request *request,
                         struct compute_request *fill)
{
    if (request->kind == REQUEST_TENSOR_WRITE) {
        const struct view range = range_at(&request->transfer, &request->transfer.tensor);
        return add_target(session, &range, OPERAND_D, fill);
    }
    if (request->kind != REQUEST_COMPUTE)
        return false;
    const enum operand first = fill->first = request->compute.first;
    bool found = false;
    for (enum operand each = first; each < MIN(first + MOST_OPERANDS, OPERAND_TOTAL); each++)
        if (operand_traits[each].written)
            found |= add_target(session, compute_view(&request->compute, each), each, fill);
    return found;
}

bool submit_refusal(struct flow *flow, const struct request *request, const struct error *refusal)
{
    struct compute_request fill = {.terms.kind = PLAN_FILL};
    if (find_targets(flow->session, request, &fill)) {
        struct run *run = prepare_run(flow, &fill, 0, &(struct error){0});
        if (run)
            run_submit(run, request, refusal);
        return run != NULL;
    }
    struct job *job = job_create(flow->session, request, NULL, sizeof *job, &(struct error){0});
    if (job)
        job_fail(job, refusal);
    return job != NULL;
}
