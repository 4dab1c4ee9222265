/* The daemon's sets by name: putting, removing and listing them. */
#include <stdlib.h>
#include <string.h>

#include "client/lib/call.h"
#include "client/lib/set.h"
#include "client/lib/stream.h"
#include "client/lib/tensor.h"
#include "proto/name.h"

enum {
    ENVELOPE_SPARE_BYTES = 1024
};

/* What a SetPut points to, since the caller's arguments may be gone before it is sent. */
struct manifest {
    char name[sizeof(struct set_name)];
    Gemmd__Wire__TensorInfo **pointers; /* They follow the entries. */
    struct entry {
        Gemmd__Wire__TensorInfo info;
        struct shape shape;
        char name[LIMIT_TENSOR_NAME_BYTES];
    } entries[];
};

static enum status add_array(struct request *request, const gemmd_array *array, struct entry *entry,
                             struct error *error)
{
    uint64_t size_bytes;
    if (tensor_read_shape(array, &entry->shape, &size_bytes, error))
        return error->status;
    const char *name = array->name ? array->name : "";
    const size_t name_length = strlen(name);
    if (name_check_tensor(name, name_length, error))
        return STATUS_INVALID;
    if (size_bytes && !array->data)
        return failure(error, STATUS_INVALID, "the array '%s' has no data", name);

    gemmd__wire__tensor_info__init(&entry->info);
    entry->info.name = (ProtobufCBinaryData){name_length, memcpy(entry->name, name, name_length)};
    entry->info.type = (Gemmd__Wire__Type)entry->shape.type;
    entry->info.n_shape = (size_t)entry->shape.rank;
    entry->info.shape = entry->shape.sides;
    if (size_bytes == 0)
        return STATUS_OK;
    if (size_bytes > LIMIT_SPAN - request->input_bytes)
        return failure(error, STATUS_INVALID, "the set has more than 2^48 bytes");
    const struct matrix bytes = stream_bytes(array->data, size_bytes);
    struct operand *operand = request_add_operand(request);
    stream_add_input(request, operand, &bytes, 1);
    return memory_hold(request, operand, &bytes, "the array", error);
}

static enum status add_arrays(struct request *request, const gemmd_array *arrays, size_t count,
                              struct error *error)
{
    struct manifest *manifest = request->owned;
    manifest->pointers = (Gemmd__Wire__TensorInfo **)(manifest->entries + count);
    for (size_t i = 0; i < count; i++) {
        const gemmd_array *array = api_element(arrays, i);
        if (api_check_element(arrays, i, sizeof *array, "gemmd_array", error) ||
            add_array(request, array, &manifest->entries[i], error))
            return count > 1 ? failure(error, error->status, "array %zu: %s", i, error->message)
                             : error->status;
        manifest->pointers[i] = &manifest->entries[i].info;
    }
    request->body.set_put.n_tensors = count;
    request->body.set_put.tensors = manifest->pointers;
    request_measure(request);
    if (request->envelope_bytes > LIMIT_ENVELOPE_BYTES - ENVELOPE_SPARE_BYTES)
        return failure(error, STATUS_INVALID,
                       "the names and shapes of %zu tensors take %zu bytes, but the limit is %d",
                       count, request->envelope_bytes, LIMIT_ENVELOPE_BYTES - ENVELOPE_SPARE_BYTES);
    return STATUS_OK;
}

static enum status fill_put(struct request *request, const char *name, const gemmd_array *arrays,
                            size_t count, uint64_t flags, struct error *error)
{
    Gemmd__Wire__SetPut *put = request_set_body(request, set_put, SET_PUT);
    if (set_name_field(name, strlen(name), &put->name, error) ||
        api_check_flags(flags, GEMMD_PUBLISH | GEMMD_IF_ABSENT, error))
        return error->status;
    struct manifest *manifest = request->owned =
        malloc(sizeof *manifest + count * (sizeof(struct entry) + sizeof(void *)));
    if (!manifest)
        return out_of_memory(error);
    put->name.data = memcpy(manifest->name, name, put->name.len);
    put->publish = (flags & GEMMD_PUBLISH) != 0;
    put->if_absent = (flags & GEMMD_IF_ABSENT) != 0;
    return add_arrays(request, arrays, count, error);
}

static enum status read_put(struct request *request, const Gemmd__Wire__Result *result,
                            struct error *error)
{
    struct resident *resident = NULL;
    enum status status = set_read_result(request->connection, result, &resident, error);
    if (status)
        return status;
    if (request->context)
        status = handle_open(request->connection, HANDLE_SET, resident, 0, request->context, error);
    resident_drop(request->connection, resident);
    return status;
}

static enum status put(struct gemmd *connection, const char *name, const gemmd_array *arrays,
                       size_t count, uint64_t flags, gemmd_set *set, gemmd_call **call,
                       struct error *error)
{
    if (count > LIMIT_SET_TENSORS)
        return failure(error, STATUS_INVALID, "the set has %zu tensors, but the limit is %d", count,
                       LIMIT_SET_TENSORS);
    if (count > 0 && api_check_size(arrays->size, sizeof *arrays, "gemmd_array", error))
        return STATUS_INVALID;
    if (call_make_room(connection, connection->generation, error))
        return error->status;
    struct request *request = request_create(connection, count);
    if (!request)
        return out_of_memory(error);
    if (fill_put(request, name, arrays, count, flags, error)) {
        request_destroy(request);
        return error->status;
    }
    request->read_result = read_put;
    request->context = set;
    return call_run(request, call, error);
}

gemmd_status gemmd_set_put(gemmd *connection, const char *name, const gemmd_array *arrays,
                           size_t count, uint64_t flags, gemmd_set *set, gemmd_call **call)
{
    if (set)
        *set = 0;
    if (call)
        *call = NULL;
    API_REQUIRE(connection);
    API_REQUIRE(name);
    if (count > 0)
        API_REQUIRE(arrays);
    struct error error;
    enum status status = connection_enter(connection, &error);
    if (!status)
        status = put(connection, name, arrays, count, flags, set, call, &error);
    return connection_leave(connection, status, &error);
}

static enum status remove_set(struct gemmd *connection, const char *name, struct error *error)
{
    ProtobufCBinaryData name_field;
    if (set_name_field(name, strlen(name), &name_field, error))
        return STATUS_INVALID;
    struct request *request = request_create(connection, 0);
    if (!request)
        return out_of_memory(error);
    request_set_body(request, set_remove, SET_REMOVE)->name = name_field;
    return call_run(request, NULL, error);
}

gemmd_status gemmd_set_remove(gemmd *connection, const char *name)
{
    API_REQUIRE(connection);
    API_REQUIRE(name);
    struct error error;
    enum status status = connection_enter(connection, &error);
    if (!status)
        status = remove_set(connection, name, &error);
    return connection_leave(connection, status, &error);
}

struct page {
    gemmd_set_info *sets;
    size_t count;
};

static enum status read_page(struct request *request, const Gemmd__Wire__Result *result,
                             struct error *error)
{
    struct page *page = request->context;
    if (result->n_sets > 0 && !(page->sets = calloc(result->n_sets, sizeof *page->sets)))
        return out_of_memory(error);
    for (; page->count < result->n_sets; page->count++)
        set_read_info(result->sets[page->count], &page->sets[page->count]);
    return STATUS_OK;
}

static enum status fetch_page(struct gemmd *connection, const char *after, struct page *page,
                              struct error *error)
{
    struct request *request = request_create(connection, 0);
    if (!request)
        return out_of_memory(error);
    request_set_body(request, set_list, SET_LIST)->after =
        (ProtobufCBinaryData){strlen(after), (uint8_t *)after};
    request->read_result = read_page;
    request->context = page;
    return call_run(request, NULL, error);
}

/* `visit` runs without the lock, so it may use the connection. */
gemmd_status gemmd_set_list(gemmd *connection,
                            void (*visit)(void *context, const gemmd_set_info *info), void *context)
{
    API_REQUIRE(connection);
    API_REQUIRE(visit);
    for (gemmd_set_info last = GEMMD_SET_INFO_INIT;;) {
        struct error error;
        struct page page = {0};
        enum status status = connection_enter(connection, &error);
        if (!status)
            status = fetch_page(connection, last.name, &page, &error);
        connection_unlock(connection);
        if (page.count == 0)
            return api_report(status, &error);
        last = page.sets[page.count - 1];
        for (size_t i = 0; i < page.count; i++)
            visit(context, &page.sets[i]);
        free(page.sets);
    }
}
