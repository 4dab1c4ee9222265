#include "daemon/core/transfer.h"

#include <inttypes.h>

#include "daemon/core/readout.h"

static struct matrix bytes_matrix(uint64_t size_bytes)
{
    return (struct matrix){NULL, ELEMENT_UINT8, 1, 1, (int64_t)size_bytes, 0, 0, 1};
}

struct view transfer_target(const struct transfer_request *transfer)
{
    return (struct view){true, bytes_matrix(transfer->size_bytes), transfer->tensor};
}

/* The binding outside the device is staged, with the tensor's own bytes as its copy. */
static void stage_through(struct task *task, struct binding *outside, const struct matrix *inside)
{
    outside->staged = !matrix_is_empty(inside);
    outside->copy = *inside;
    task->staged_bytes = matrix_bytes(inside);
}

enum status transfer_create(struct session *session, const struct request *request,
                            struct error *error)
{
    uint64_t size_bytes;
    if (shape_check(&request->shape, &size_bytes, error))
        return error->status;
    struct binding zeros = {.operand = OPERAND_A, .matrix = bytes_matrix(size_bytes)};
    struct task *task = task_create(session, request, &zeros, 1);
    if (!task)
        return STATUS_OK;
    stage_through(task, &task->bindings[0], &zeros.matrix);
    if (!(task->created = tensor_create(session->unit, size_bytes)))
        error_format(error, STATUS_NO_MEMORY, "the daemon has no memory for another tensor");
    task_submit(task, request, task->created ? NULL : error);
    return STATUS_OK;
}

static enum status check_homes(const struct binding *inside, const struct binding *outside,
                               struct error *error)
{
    if (inside->home != HOME_TENSOR && inside->home != HOME_SET)
        return failure(error, STATUS_INVALID, "the place to write or read is not a tensor");
    if (outside->home != HOME_STREAM && outside->home != HOME_REGION)
        return failure(error, STATUS_INVALID, "a tensor's bytes go by the stream or by a region");
    return STATUS_OK;
}

enum status transfer_submit(struct session *session, const struct request *request,
                            struct error *error)
{
    const struct transfer_request *transfer = &request->transfer;
    const bool writes = request->kind == REQUEST_TENSOR_WRITE;
    if (transfer->size_bytes > (uint64_t)LIMIT_SPAN)
        return failure(error, STATUS_INVALID, "%" PRIu64 " bytes are more than any tensor holds",
                       transfer->size_bytes);
    const struct matrix bytes = bytes_matrix(transfer->size_bytes);
    struct binding pair[2] = {0};
    const int inside = writes, outside = !writes;
    if (binding_init(&pair[0], session, OPERAND_A, &bytes,
                     writes ? &transfer->host : &transfer->tensor, request->input_bytes, error) ||
        binding_init(&pair[1], session, OPERAND_D, &bytes,
                     writes ? &transfer->tensor : &transfer->host, 0, error) ||
        check_homes(&pair[inside], &pair[outside], error)) {
        binding_fini(&pair[0]);
        binding_fini(&pair[1]);
        return error->status;
    }
    if (pair[inside].home == HOME_SET) {
        readout_submit(session, request, pair);
        return STATUS_OK;
    }
    struct task *task = task_create(session, request, pair, 2);
    if (!task)
        return STATUS_OK;
    stage_through(task, &task->bindings[outside], &pair[inside].matrix);
    task->job.output.size_bytes = pair[1].home == HOME_STREAM ? transfer->size_bytes : 0;
    task_submit(task, request, NULL);
    return STATUS_OK;
}
