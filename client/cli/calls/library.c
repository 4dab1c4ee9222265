#include "client/cli/calls/library.h"

enum status library_check(gemmd_status status, struct error *error)
{
    if (status == GEMMD_OK)
        return STATUS_OK;
    return failure(error, (enum status)status, "%s (%s)", gemmd_error(), gemmd_status_name(status));
}

enum status library_describe(gemmd *connection, gemmd_tensor tensor, struct shape *shape,
                             const char **name, struct error *error)
{
    gemmd_array array = GEMMD_ARRAY_INIT;
    const enum status status =
        library_check(gemmd_tensor_describe(connection, tensor, &array), error);
    if (status)
        return status;
    *shape = (struct shape){.type = (enum element)array.type, .rank = array.rank};
    for (int i = 0; i < array.rank && i < LIMIT_RANK; i++)
        shape->sides[i] = array.shape[i];
    if (name)
        *name = array.name ? array.name : "";
    uint64_t size_bytes;
    return shape_check(shape, &size_bytes, error);
}
