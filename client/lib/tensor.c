#include "client/lib/tensor.h"

#include <inttypes.h>

#include "client/lib/call.h"
#include "client/lib/session.h"
#include "client/lib/set.h"
#include "client/lib/stream.h"
#include "client/lib/wait.h"

/* A request is admitted whole, so a long transfer in pieces needs little of the daemon's memory. */
#define PIECE_BYTES (UINT64_C(16) << 20)

/* ---- Reading and writing */

struct transfer {
    gemmd_tensor tensor;
    enum access access; /* To the tensor. */
    uint64_t offset_bytes, size_bytes;
    const void *data;
};

void tensor_place(struct request *request, struct operand *operand, const struct handle *tensor,
                  uint64_t offset_bytes, enum access access)
{
    operand->place.base_case = GEMMD__WIRE__PLACE__BASE_HANDLE;
    operand->place.handle = tensor->resident->handle;
    operand->place.member = tensor->member;
    operand->place.offset_bytes = offset_bytes;
    if (access == ACCESS_WRITE && !tensor->resident->is_set)
        request->written = operand;
}

/* The daemon takes a view that makes no sense as the whole tensor. */
void tensor_fail_write(struct gemmd *connection, const gemmd_view *view)
{
    struct error ignored;
    struct handle handle;
    if (handle_find(connection, HANDLE_TENSOR, view->tensor, &handle, &ignored) ||
        handle.resident->is_set || handle.resident->generation != connection->generation)
        return;
    struct operand written = {.view = GEMMD__WIRE__VIEW__INIT, .place = GEMMD__WIRE__PLACE__INIT};
    operand_describe(&written, view);
    written.place.base_case = GEMMD__WIRE__PLACE__BASE_HANDLE;
    written.place.handle = handle.resident->handle;
    written.place.offset_bytes =
        least((uint64_t)view->offset, LIMIT_SPAN) * element_size((enum element)view->type);
    struct request *request = request_failed_write(connection, &written);
    if (request)
        session_submit(connection->session, request, REQUEST_LAST);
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

/* Waits until a request on the tensor can be made in the session of `generation`. */
static enum status find_current(struct gemmd *connection, uint64_t generation, gemmd_tensor tensor,
                                struct handle *handle, struct error *error)
{
    for (;;) {
        enum status status = call_make_room(connection, generation, error);
        if (!status)
            status = handle_find(connection, HANDLE_TENSOR, tensor, handle, error);
        if (status || handle->resident->generation == generation)
            return status;
        if ((status = set_reopen(connection, handle->resident, error)))
            return status;
    }
}

static enum status check_transfer(struct gemmd *connection, const struct transfer *transfer,
                                  struct error *error)
{
    struct handle handle;
    const enum status status =
        find_current(connection, connection->generation, transfer->tensor, &handle, error);
    if (status)
        return status;
    const uint64_t held_bytes = handle_array(&handle)->size_bytes;
    if (transfer->offset_bytes > held_bytes ||
        transfer->size_bytes > held_bytes - transfer->offset_bytes)
        return failure(error, STATUS_INVALID,
                       "%" PRIu64 " bytes at offset %" PRIu64 " do not fit a tensor of %" PRIu64,
                       transfer->size_bytes, transfer->offset_bytes, held_bytes);
    if (transfer->size_bytes && !transfer->data)
        return failure(error, STATUS_INVALID, "`data` is NULL, for %" PRIu64 " bytes",
                       transfer->size_bytes);
    return STATUS_OK;
}

static enum status fill_piece(struct request *request, const struct transfer *transfer,
                              const struct handle *tensor, uint64_t done_bytes, struct error *error)
{
    const uint64_t size_bytes = least(transfer->size_bytes - done_bytes, PIECE_BYTES);
    struct operand *resident = request_add_operand(request), *host = request_add_operand(request);
    tensor_place(request, resident, tensor, transfer->offset_bytes + done_bytes, transfer->access);
    if (transfer->access == ACCESS_WRITE) {
        Gemmd__Wire__TensorWrite *write = request_set_body(request, tensor_write, TENSOR_WRITE);
        write->tensor = &resident->place;
        write->from = &host->place;
        write->size_bytes = size_bytes;
        const gemmd_view range = bytes_view(transfer->tensor, 0, size_bytes);
        operand_describe(resident, &range); /* In case it is cancelled before it is sent. */
    } else {
        Gemmd__Wire__TensorRead *read = request_set_body(request, tensor_read, TENSOR_READ);
        read->tensor = &resident->place;
        read->to = &host->place;
        read->size_bytes = size_bytes;
    }
    const struct matrix bytes = stream_bytes((const char *)transfer->data + done_bytes, size_bytes);
    return memory_place(request, host, &bytes,
                        transfer->access == ACCESS_WRITE ? ACCESS_READ : ACCESS_WRITE, "`data`",
                        error);
}

static enum status add_pieces(struct gemmd *connection, struct gemmd_call *call,
                              const struct transfer *transfer, struct error *error)
{
    const uint64_t generation = connection->generation;
    for (uint64_t done_bytes = 0; done_bytes < transfer->size_bytes; done_bytes += PIECE_BYTES) {
        struct handle tensor;
        const enum status status =
            find_current(connection, generation, transfer->tensor, &tensor, error);
        if (status)
            return status;
        struct request *request = request_create(connection, 2);
        if (!request)
            return out_of_memory(error);
        if (fill_piece(request, transfer, &tensor, done_bytes, error)) {
            request_destroy(request);
            return error->status;
        }
        call_add(call, 0, request);
    }
    return STATUS_OK;
}

static enum status run_transfer(struct gemmd *connection, const struct transfer *transfer,
                                gemmd_call **handle, struct error *error)
{
    struct gemmd_call *call = call_create(connection, 1);
    if (!call)
        return out_of_memory(error);
    if (check_transfer(connection, transfer, error) ||
        add_pieces(connection, call, transfer, error)) {
        call_fail(call, 0, error);
        const gemmd_view range =
            bytes_view(transfer->tensor, transfer->offset_bytes, transfer->size_bytes);
        if (transfer->access == ACCESS_WRITE)
            tensor_fail_write(connection, &range);
    }
    return call_finish(call, handle, error);
}

static gemmd_status enter_transfer(gemmd *connection, const struct transfer *transfer,
                                   gemmd_call **call)
{
    struct error error;
    enum status status = connection_enter(connection, &error);
    if (!status)
        status = run_transfer(connection, transfer, call, &error);
    return connection_leave(connection, status, &error);
}

gemmd_status gemmd_tensor_write(gemmd *connection, gemmd_tensor tensor, uint64_t offset_bytes,
                                const void *data, uint64_t size_bytes, gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(connection);
    const struct transfer transfer = {tensor, ACCESS_WRITE, offset_bytes, size_bytes, data};
    return enter_transfer(connection, &transfer, call);
}

gemmd_status gemmd_tensor_read(gemmd *connection, gemmd_tensor tensor, uint64_t offset_bytes,
                               void *data, uint64_t size_bytes, gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(connection);
    const struct transfer transfer = {tensor, ACCESS_READ, offset_bytes, size_bytes, data};
    return enter_transfer(connection, &transfer, call);
}

/* ---- Creating, describing and closing */

enum status tensor_read_shape(const gemmd_array *array, struct shape *shape, uint64_t *size_bytes,
                              struct error *error)
{
    *shape = (struct shape){.type = (enum element)array->type, .rank = array->rank};
    *size_bytes = 0;
    if (array->type == GEMMD_NO_TYPE)
        return failure(error, STATUS_INVALID, "the array has no type");
    if (array->rank > 0 && !array->shape)
        return failure(error, STATUS_INVALID, "the array has rank %d, but no shape", array->rank);
    for (int axis = 0; axis < array->rank && array->rank <= LIMIT_RANK; axis++)
        shape->sides[axis] = array->shape[axis];
    return shape_check(shape, size_bytes, error);
}

struct creation {
    struct shape shape;
    gemmd_tensor tensor;
};

static enum status read_created(struct request *request, const Gemmd__Wire__Result *result,
                                struct error *error)
{
    struct gemmd *connection = request->connection;
    struct creation *creation = request->context;
    struct resident *resident = resident_create(connection, result->handle);
    if (!resident)
        return out_of_memory(error);
    enum status status = checkpoint_add(&resident->contents, "", 0, &creation->shape, error);
    if (!status)
        status = handle_open(connection, HANDLE_TENSOR, resident, 0, &creation->tensor, error);
    resident_drop(connection, resident);
    return status;
}

static enum status create_zeros(struct gemmd *connection, struct creation *creation,
                                struct error *error)
{
    struct request *request = request_create(connection, 0);
    if (!request)
        return out_of_memory(error);
    Gemmd__Wire__TensorCreate *create = request_set_body(request, tensor_create, TENSOR_CREATE);
    create->type = (Gemmd__Wire__Type)creation->shape.type;
    create->n_shape = (size_t)creation->shape.rank;
    create->shape = creation->shape.sides;
    request->read_result = read_created;
    request->context = creation;
    return call_run(request, NULL, error);
}

static enum status create(struct gemmd *connection, const gemmd_array *array, gemmd_tensor *tensor,
                          struct error *error)
{
    const uint64_t generation = connection->generation;
    struct creation creation = {0};
    uint64_t size_bytes;
    if (api_check_struct(array, sizeof *array, "gemmd_array", error))
        return error->status;
    if (array->name && *array->name)
        return failure(error, STATUS_INVALID,
                       "a writable tensor has no name: use gemmd_set_put to store one by name");
    if (tensor_read_shape(array, &creation.shape, &size_bytes, error) ||
        create_zeros(connection, &creation, error))
        return error->status;
    const struct transfer fill = {creation.tensor, ACCESS_WRITE, 0, size_bytes, array->data};
    if (array->data && (connection_check(connection, generation, error) ||
                        run_transfer(connection, &fill, NULL, error))) {
        struct error ignored;
        handle_close(connection, HANDLE_TENSOR, creation.tensor, &ignored);
        return error->status;
    }
    *tensor = creation.tensor;
    return STATUS_OK;
}

gemmd_status gemmd_tensor_create(gemmd *connection, const gemmd_array *array, gemmd_tensor *tensor)
{
    API_REQUIRE(connection);
    API_REQUIRE(array);
    API_REQUIRE(tensor);
    *tensor = 0;
    struct error error;
    enum status status = connection_enter(connection, &error);
    if (!status)
        status = create(connection, array, tensor, &error);
    return connection_leave(connection, status, &error);
}

gemmd_status gemmd_tensor_describe(gemmd *connection, gemmd_tensor tensor, gemmd_array *array)
{
    API_REQUIRE(connection);
    API_REQUIRE(array);
    struct error error;
    struct handle handle;
    connection_lock(connection);
    enum status status = api_check_struct(array, sizeof *array, "gemmd_array", &error);
    if (!status)
        status = handle_find(connection, HANDLE_TENSOR, tensor, &handle, &error);
    if (!status) {
        const struct array *known = handle_array(&handle);
        array->name = known->name;
        array->type = (gemmd_type)known->shape.type;
        array->rank = known->shape.rank;
        array->shape = known->shape.sides;
    }
    return connection_leave(connection, status, &error);
}

gemmd_status gemmd_tensor_close(gemmd *connection, gemmd_tensor tensor)
{
    API_REQUIRE(connection);
    struct error error;
    connection_lock(connection);
    const enum status status = handle_close(connection, HANDLE_TENSOR, tensor, &error);
    return connection_leave(connection, status, &error);
}
