#include "client/lib/api/transfer.h"

#include <inttypes.h>

#include "client/lib/api/submit.h"
#include "proto/base/limits.h"

/* A request is admitted whole, so a long transfer in pieces needs little of the daemon's memory. */
#define PIECE_BYTES (UINT64_C(16) << 20)

/* The daemon takes a view that makes no sense as the whole tensor. */
void transfer_fail_write(gemmd *connection, const gemmd_view *view)
{
    struct error ignored;
    const struct handle *tensor =
        handle_find(connection_handles(connection), HANDLE_TENSOR, view->tensor, &ignored);
    if (!tensor || tensor->resident->is_set || !resident_is_current(tensor->resident))
        return;
    struct binding written;
    binding_init(&written);
    binding_describe(&written, view);
    binding_set_place(&written, tensor->resident->handle,
                      least((uint64_t)view->offset, LIMIT_SPAN) *
                          element_size((enum element)view->type));
    queue_fail_write(connection_queue(connection), &written);
}

static gemmd_view bytes_view(gemmd_tensor tensor, uint64_t offset_bytes, uint64_t size_bytes)
{
    return (gemmd_view){.type = GEMMD_UINT8,
                        .rows = 1,
                        .cols = (int64_t)size_bytes,
                        .col_stride = 1,
                        .tensor = tensor,
                        .offset = (int64_t)offset_bytes};
}

/* NULL, with `error` filled, unless the transfer can be made. */
static const struct handle *find_tensor(gemmd *connection, const struct transfer *transfer,
                                        struct error *error)
{
    const struct handle *tensor =
        handle_find(connection_handles(connection), HANDLE_TENSOR, transfer->tensor, error);
    if (!tensor || resident_check(tensor->resident, error))
        return NULL;
    const uint64_t held_bytes = handle_array(tensor)->size_bytes;
    if (transfer->offset_bytes > held_bytes ||
        transfer->size_bytes > held_bytes - transfer->offset_bytes)
        error_format(error, STATUS_INVALID,
                     "%" PRIu64 " bytes at offset %" PRIu64 " do not fit a tensor of %" PRIu64,
                     transfer->size_bytes, transfer->offset_bytes, held_bytes);
    else if (transfer->size_bytes && !transfer->data)
        error_format(error, STATUS_INVALID, "`data` is NULL, for %" PRIu64 " bytes",
                     transfer->size_bytes);
    else
        return tensor;
    return NULL;
}

static enum status fill_piece(gemmd *connection, struct request *request,
                              const struct transfer *transfer, const struct handle *tensor,
                              uint64_t done_bytes, struct error *error)
{
    const uint64_t size_bytes = least(transfer->size_bytes - done_bytes, PIECE_BYTES);
    struct binding *resident = request_add_binding(request), *host = request_add_binding(request);
    resident_place(tensor->resident, tensor->member, transfer->offset_bytes + done_bytes,
                   transfer->access, request, resident);
    if (transfer->access == ACCESS_WRITE) {
        Gemmd__Wire__TensorWrite *write = request_set_body(request, tensor_write, TENSOR_WRITE);
        write->tensor = &resident->place;
        write->from = &host->place;
        write->size_bytes = size_bytes;
        const gemmd_view range = bytes_view(transfer->tensor, 0, size_bytes);
        binding_describe(resident, &range); /* In case it is cancelled before it is sent. */
    } else {
        Gemmd__Wire__TensorRead *read = request_set_body(request, tensor_read, TENSOR_READ);
        read->tensor = &resident->place;
        read->to = &host->place;
        read->size_bytes = size_bytes;
    }
    const struct matrix bytes = stream_bytes((const char *)transfer->data + done_bytes, size_bytes);
    return blocks_place(connection_blocks(connection), &request->streams, host, &bytes,
                        transfer->access == ACCESS_WRITE ? ACCESS_READ : ACCESS_WRITE, "`data`",
                        error);
}

/* The tensor is found anew for each, since making room may have let another thread close it. */
static enum status add_piece(gemmd_call *call, const struct transfer *transfer, uint64_t done_bytes,
                             struct error *error)
{
    gemmd *connection = connection_of(call);
    const struct handle *tensor;
    if (submit_make_room(call, error) || !(tensor = find_tensor(connection, transfer, error)))
        return error->status;
    if (transfer->size_bytes == 0)
        return STATUS_OK;
    struct request *request = submit_request(connection, 2);
    if (!request)
        return out_of_memory(error);
    const enum status status = fill_piece(connection, request, transfer, tensor, done_bytes, error);
    if (status)
        request_end(request, error);
    else
        submit_add(call, 0, request);
    return status;
}

enum status transfer_run(gemmd *connection, const struct transfer *transfer, gemmd_call **given,
                         struct error *error)
{
    gemmd_call *call = submit_begin(connection, 1, given);
    if (!call)
        return out_of_memory(error);
    enum status status;
    uint64_t done_bytes = 0;
    do {
        status = add_piece(call, transfer, done_bytes, error);
    } while (!status && (done_bytes += PIECE_BYTES) < transfer->size_bytes);
    if (status)
        call_fail(call, 0, error);
    if (status && transfer->access == ACCESS_WRITE) {
        const gemmd_view range =
            bytes_view(transfer->tensor, transfer->offset_bytes, transfer->size_bytes);
        transfer_fail_write(connection, &range);
    }
    return submit_finish(call, given, error);
}

gemmd_status gemmd_tensor_write(gemmd *connection, gemmd_tensor tensor, uint64_t offset_bytes,
                                const void *data, uint64_t size_bytes, gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(connection);
    const struct transfer transfer = {tensor, ACCESS_WRITE, offset_bytes, size_bytes, data};
    struct error error;
    connection_enter(connection);
    return connection_leave(connection, transfer_run(connection, &transfer, call, &error), &error);
}

gemmd_status gemmd_tensor_read(gemmd *connection, gemmd_tensor tensor, uint64_t offset_bytes,
                               void *data, uint64_t size_bytes, gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(connection);
    const struct transfer transfer = {tensor, ACCESS_READ, offset_bytes, size_bytes, data};
    struct error error;
    connection_enter(connection);
    return connection_leave(connection, transfer_run(connection, &transfer, call, &error), &error);
}
