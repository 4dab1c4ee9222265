/* Creating, describing and closing tensors. */
#include "client/lib/api/tensor.h"

#include "client/lib/api/sized.h"
#include "client/lib/api/submit.h"
#include "client/lib/api/transfer.h"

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
    struct array array;
    gemmd_tensor tensor;
    uint64_t generation;
};

static enum status read_created(struct request *request, const Gemmd__Wire__Result *result,
                                struct error *error)
{
    gemmd *connection = connection_of(request->call);
    struct creation *creation = request->context;
    struct resident *resident = resident_create(connection_queue(connection), result->handle);
    if (!resident)
        return out_of_memory(error);
    creation->generation = resident->generation;
    const enum status status = handle_open(connection_handles(connection), resident, 0,
                                           &creation->array, &creation->tensor, error);
    resident_drop(resident);
    return status;
}

static enum status create_zeros(gemmd *connection, struct creation *creation, struct error *error)
{
    struct request *request = submit_request(connection, 0);
    if (!request)
        return out_of_memory(error);
    Gemmd__Wire__TensorCreate *create = request_set_body(request, tensor_create, TENSOR_CREATE);
    create->type = (Gemmd__Wire__Type)creation->array.shape.type;
    create->n_shape = (size_t)creation->array.shape.rank;
    create->shape = creation->array.shape.sides;
    request->read_result = read_created;
    request->context = creation;
    return submit_one(connection, request, NULL, error);
}

static enum status create(gemmd *connection, const gemmd_array *array, gemmd_tensor *tensor,
                          struct error *error)
{
    gemmd_array spare;
    struct creation creation = {.array.name = ""};
    if (sized_check(&sized_array, array, error))
        return error->status;
    array = sized_read(&sized_array, array, 0, &spare);
    if (array->name && *array->name)
        return failure(error, STATUS_INVALID,
                       "a writable tensor has no name: use gemmd_set_put to store one by name");
    if (array->file || array->file_offset_bytes)
        return failure(error, STATUS_INVALID, "only the arrays of a set can be read from a file");
    if (tensor_read_shape(array, &creation.array.shape, &creation.array.size_bytes, error) ||
        create_zeros(connection, &creation, error))
        return error->status;
    const struct transfer fill = {creation.tensor, ACCESS_WRITE, 0, creation.array.size_bytes,
                                  array->data};
    if (array->data && (courier_check(connection_courier(connection), creation.generation, error) ||
                        transfer_run(connection, &fill, NULL, error))) {
        struct error ignored;
        submit_close(connection, HANDLE_TENSOR, creation.tensor, &ignored);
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
    connection_enter(connection);
    const enum status status = create(connection, array, tensor, &error);
    return connection_leave(connection, status, &error);
}

static enum status describe(gemmd *connection, gemmd_tensor tensor, gemmd_array *array,
                            struct error *error)
{
    const struct handle *handle;
    if (sized_check(&sized_array, array, error) ||
        !(handle = handle_find(connection_handles(connection), HANDLE_TENSOR, tensor, error)))
        return error->status;
    const struct array *known = handle_array(handle);
    gemmd_array spare, described = *(const gemmd_array *)sized_read(&sized_array, array, 0, &spare);
    described.name = known->name;
    described.type = (gemmd_type)known->shape.type;
    described.rank = known->shape.rank;
    described.shape = known->shape.sides;
    sized_fill(&sized_array, array, &described);
    return STATUS_OK;
}

gemmd_status gemmd_tensor_describe(gemmd *connection, gemmd_tensor tensor, gemmd_array *array)
{
    API_REQUIRE(connection);
    API_REQUIRE(array);
    struct error error;
    connection_lock(connection);
    return connection_leave(connection, describe(connection, tensor, array, &error), &error);
}

gemmd_status gemmd_tensor_close(gemmd *connection, gemmd_tensor tensor)
{
    API_REQUIRE(connection);
    struct error error;
    connection_lock(connection);
    const enum status status = submit_close(connection, HANDLE_TENSOR, tensor, &error);
    return connection_leave(connection, status, &error);
}
