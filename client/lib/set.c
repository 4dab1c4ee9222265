#include "client/lib/set.h"

#include <stdio.h>
#include <string.h>

#include "client/lib/call.h"
#include "client/lib/wait.h"
#include "proto/name.h"

/* ---- Opening */

void set_read_info(const Gemmd__Wire__SetInfo *from, gemmd_set_info *info)
{
    *info = (gemmd_set_info){.size = sizeof *info,
                             .size_bytes = from->size_bytes,
                             .tensor_count = from->tensor_count,
                             .flags = from->published ? GEMMD_PUBLISH : 0};
    snprintf(info->name, sizeof info->name, "%s", from->name);
    snprintf(info->version, sizeof info->version, "%s", from->version);
}

/* A later daemon's set may hold types that this library does not know. Such a tensor keeps its name
 * and its index, with no type, so that the others can be used. */
static enum status read_contents(const Gemmd__Wire__SetInfo *from, struct checkpoint *contents,
                                 struct error *error)
{
    for (size_t i = 0; i < from->n_tensors; i++) {
        const Gemmd__Wire__TensorInfo *tensor = from->tensors[i];
        struct shape shape = {(enum element)tensor->type, (int)tensor->n_shape, {0}};
        for (size_t axis = 0; axis < least(tensor->n_shape, LIMIT_RANK); axis++)
            shape.sides[axis] = tensor->shape[axis];
        const char *name = tensor->name.len ? (const char *)tensor->name.data : "";
        const bool is_known = element_size(shape.type) > 0;
        if (!is_known)
            shape = (struct shape){.type = ELEMENT_UINT8};
        if (checkpoint_add(contents, name, tensor->name.len, &shape, error))
            return error->status;
        if (!is_known)
            contents->arrays[i].shape.type = ELEMENT_NONE;
    }
    return checkpoint_finish(contents, error);
}

enum status set_read_result(struct gemmd *connection, const Gemmd__Wire__Result *result,
                            struct resident **resident, struct error *error)
{
    if (result->n_sets != 1)
        return failure(error, STATUS_UNSUPPORTED, "the daemon described %zu sets in place of one",
                       result->n_sets);
    struct resident *set = resident_create(connection, result->handle);
    if (!set)
        return out_of_memory(error);
    set->is_set = true;
    set_read_info(result->sets[0], &set->info);
    const enum status status = read_contents(result->sets[0], &set->contents, error);
    if (status)
        resident_drop(connection, set);
    else
        *resident = set;
    return status;
}

enum status set_name_field(const char *name, size_t length, ProtobufCBinaryData *field,
                           struct error *error)
{
    struct set_name parsed;
    *field = (ProtobufCBinaryData){length, (uint8_t *)name};
    return name_parse_set(name, length, &parsed, error);
}

static enum status read_opened(struct request *request, const Gemmd__Wire__Result *result,
                               struct error *error)
{
    return set_read_result(request->connection, result, request->context, error);
}

/* `version` may be NULL. */
static enum status open_resident(struct gemmd *connection, const char *name, size_t name_length,
                                 const char *version, struct resident **resident,
                                 struct error *error)
{
    ProtobufCBinaryData name_field;
    const size_t version_length = version ? strlen(version) : 0;
    if (set_name_field(name, name_length, &name_field, error))
        return STATUS_INVALID;
    if (version_length >= sizeof((gemmd_set_info){0}.version))
        return failure(error, STATUS_INVALID, "no version has %zu characters", version_length);
    struct request *request = request_create(connection, 0);
    if (!request)
        return out_of_memory(error);
    Gemmd__Wire__SetOpen *open = request_set_body(request, set_open, SET_OPEN);
    open->name = name_field;
    open->version = (ProtobufCBinaryData){version_length, (uint8_t *)version};
    request->read_result = read_opened;
    request->context = resident;
    return call_run(request, NULL, error);
}

static void swap(uint64_t *a, uint64_t *b)
{
    const uint64_t kept = *a;
    *a = *b;
    *b = kept;
}

enum status set_reopen(struct gemmd *connection, struct resident *resident, struct error *error)
{
    if (!resident->is_set)
        return failure(error, STATUS_STALE,
                       "the tensor is gone: it was anonymous, and ended with its session, at a "
                       "lost connection or a fork");
    const gemmd_set_info info = resident->info;
    struct resident *fresh = NULL;
    resident->references++;
    enum status status =
        open_resident(connection, info.name, strlen(info.name), info.version, &fresh, error);
    /* Another thread may have got there first. The older handle goes with `fresh`. */
    if (fresh && fresh->generation > resident->generation) {
        swap(&fresh->handle, &resident->handle);
        swap(&fresh->generation, &resident->generation);
    }
    if (fresh)
        resident_drop(connection, fresh);
    resident_drop(connection, resident);
    if (status == STATUS_NOT_FOUND || status == STATUS_DENIED || status == STATUS_STALE)
        status = failure(error, STATUS_STALE,
                         "the set %s was replaced or removed, and this handle's version did not "
                         "outlast the session",
                         info.name);
    return status;
}

/* Lets go of a set that was just opened, which any handles made of it now keep. */
static void let_go(struct gemmd *connection, struct resident *resident)
{
    if (resident)
        resident_drop(connection, resident);
    wait_send(connection);
}

gemmd_status gemmd_set_open(gemmd *connection, const char *name, const char *version,
                            gemmd_set *set)
{
    API_REQUIRE(connection);
    API_REQUIRE(name);
    API_REQUIRE(set);
    *set = 0;
    struct error error;
    struct resident *resident = NULL;
    enum status status = connection_enter(connection, &error);
    if (!status)
        status = open_resident(connection, name, strlen(name), version, &resident, &error);
    if (resident)
        status = handle_open(connection, HANDLE_SET, resident, 0, set, &error);
    let_go(connection, resident);
    return connection_leave(connection, status, &error);
}

gemmd_status gemmd_set_close(gemmd *connection, gemmd_set set)
{
    API_REQUIRE(connection);
    struct error error;
    connection_lock(connection);
    return connection_leave(connection, handle_close(connection, HANDLE_SET, set, &error), &error);
}

gemmd_status gemmd_set_describe(gemmd *connection, gemmd_set set, gemmd_set_info *info)
{
    API_REQUIRE(connection);
    API_REQUIRE(info);
    struct error error;
    struct handle handle;
    connection_lock(connection);
    enum status status = api_check_struct(info, sizeof *info, "gemmd_set_info", &error);
    if (!status)
        status = handle_find(connection, HANDLE_SET, set, &handle, &error);
    if (!status)
        api_fill_struct(info, &handle.resident->info, sizeof *info);
    return connection_leave(connection, status, &error);
}

/* ---- A set's tensors */

static enum status open_member_at(struct gemmd *connection, struct resident *set, size_t index,
                                  gemmd_tensor *tensor, struct error *error)
{
    if (index >= set->contents.count)
        return failure(error, STATUS_NOT_FOUND, "the set %s has %zu tensors, so none at index %zu",
                       set->info.name, set->contents.count, index);
    const struct array *array = &set->contents.arrays[index];
    if (array->shape.type == ELEMENT_NONE)
        return failure(error, STATUS_UNSUPPORTED,
                       "libgemmd %s does not know the type of the tensor '%s' in the set %s",
                       GEMMD_RELEASE, array->name, set->info.name);
    return handle_open(connection, HANDLE_TENSOR, set, index, tensor, error);
}

/* With no `name`, the set's only tensor. */
static enum status open_member(struct gemmd *connection, struct resident *set, const char *name,
                               gemmd_tensor *tensor, struct error *error)
{
    const struct checkpoint *contents = &set->contents;
    if (!name && contents->count != 1)
        return failure(error, STATUS_INVALID, "the set %s has %zu tensors: name one, as SET:TENSOR",
                       set->info.name, contents->count);
    if (name && name_check_tensor(name, strlen(name), error))
        return STATUS_INVALID;
    const struct array *array = name ? checkpoint_find(contents, name) : contents->arrays;
    if (!array)
        return failure(error, STATUS_NOT_FOUND, "the set %s has no tensor '%s'", set->info.name,
                       name);
    return open_member_at(connection, set, (size_t)(array - contents->arrays), tensor, error);
}

gemmd_status gemmd_tensor_open(gemmd *connection, const char *name, gemmd_tensor *tensor)
{
    API_REQUIRE(connection);
    API_REQUIRE(name);
    API_REQUIRE(tensor);
    *tensor = 0;
    const size_t set_length = strcspn(name, ":");
    const char *member = name[set_length] ? name + set_length + 1 : NULL;
    struct error error;
    struct resident *resident = NULL;
    enum status status = connection_enter(connection, &error);
    if (!status)
        status = open_resident(connection, name, set_length, NULL, &resident, &error);
    if (resident)
        status = open_member(connection, resident, member, tensor, &error);
    let_go(connection, resident);
    return connection_leave(connection, status, &error);
}

gemmd_status gemmd_set_tensor(gemmd *connection, gemmd_set set, const char *name,
                              gemmd_tensor *tensor)
{
    API_REQUIRE(connection);
    API_REQUIRE(tensor);
    *tensor = 0;
    struct error error;
    struct handle handle;
    connection_lock(connection);
    enum status status = handle_find(connection, HANDLE_SET, set, &handle, &error);
    if (!status)
        status = open_member(connection, handle.resident, name, tensor, &error);
    return connection_leave(connection, status, &error);
}

gemmd_status gemmd_set_tensor_at(gemmd *connection, gemmd_set set, size_t index,
                                 gemmd_tensor *tensor)
{
    API_REQUIRE(connection);
    API_REQUIRE(tensor);
    *tensor = 0;
    struct error error;
    struct handle handle;
    connection_lock(connection);
    enum status status = handle_find(connection, HANDLE_SET, set, &handle, &error);
    if (!status)
        status = open_member_at(connection, handle.resident, index, tensor, &error);
    return connection_leave(connection, status, &error);
}
