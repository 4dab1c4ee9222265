#include "client/lib/api/set.h"

#include <stdio.h>
#include <string.h>

#include "client/lib/api/sized.h"
#include "client/lib/api/submit.h"
#include "proto/base/name.h"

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
        const bool is_known = element_bits(shape.type) > 0;
        if (!is_known)
            shape = (struct shape){.type = ELEMENT_UINT8};
        if (checkpoint_add(contents, name, tensor->name.len, &shape, error))
            return error->status;
        if (!is_known)
            contents->arrays[i].shape.type = ELEMENT_NONE;
    }
    return checkpoint_finish(contents, error);
}

enum status set_read_page(struct resident *set, const Gemmd__Wire__Result *result,
                          struct error *error)
{
    if (result->n_sets != 1)
        return failure(error, STATUS_UNSUPPORTED, "the daemon described %zu sets in place of one",
                       result->n_sets);
    checkpoint_fini(&set->page);
    set->first_member = result->sets[0]->first_member;
    const enum status status = read_contents(result->sets[0], &set->page, error);
    if (status)
        checkpoint_fini(&set->page);
    return status;
}

enum status set_read_result(struct queue *queue, const Gemmd__Wire__Result *result,
                            struct resident **resident, struct error *error)
{
    struct resident *set = resident_create(queue, result->handle);
    if (!set)
        return out_of_memory(error);
    set->is_set = true;
    if (set_read_page(set, result, error)) {
        resident_drop(set);
        return error->status;
    }
    set_read_info(result->sets[0], &set->info);
    *resident = set;
    return STATUS_OK;
}

enum status set_name_field(const char *name, size_t length, ProtobufCBinaryData *field,
                           struct error *error)
{
    struct set_name parsed;
    *field = (ProtobufCBinaryData){length, (uint8_t *)name};
    return name_parse_set(name, length, &parsed, error);
}

enum status set_version_field(const char *version, ProtobufCBinaryData *field, struct error *error)
{
    *field = (ProtobufCBinaryData){version ? strlen(version) : 0, (uint8_t *)version};
    if (field->len >= sizeof((gemmd_set_info){0}.version))
        return failure(error, STATUS_INVALID, "no version has %zu characters", field->len);
    return STATUS_OK;
}

static enum status read_opened(struct request *request, const Gemmd__Wire__Result *result,
                               struct error *error)
{
    return set_read_result(connection_queue(connection_of(request->call)), result, request->context,
                           error);
}

enum status set_open_resident(gemmd *connection, const char *name, size_t name_length,
                              const char *version, struct resident **resident, struct error *error)
{
    ProtobufCBinaryData name_field, version_field;
    if (set_name_field(name, name_length, &name_field, error) ||
        set_version_field(version, &version_field, error))
        return STATUS_INVALID;
    struct request *request = submit_request(connection, 0);
    if (!request)
        return out_of_memory(error);
    Gemmd__Wire__SetOpen *open = request_set_body(request, set_open, SET_OPEN);
    open->name = name_field;
    open->version = version_field;
    request->read_result = read_opened;
    request->context = resident;
    return submit_one(connection, request, NULL, error);
}

void set_let_go(gemmd *connection, struct resident *resident)
{
    if (resident)
        resident_drop(resident);
    wait_send(connection_gate(connection));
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
    connection_enter(connection);
    enum status status =
        set_open_resident(connection, name, strlen(name), version, &resident, &error);
    if (resident)
        status = handle_open(connection_handles(connection), resident, 0, NULL, set, &error);
    set_let_go(connection, resident);
    return connection_leave(connection, status, &error);
}

gemmd_status gemmd_set_close(gemmd *connection, gemmd_set set)
{
    API_REQUIRE(connection);
    struct error error;
    connection_lock(connection);
    return connection_leave(connection, submit_close(connection, HANDLE_SET, set, &error), &error);
}

gemmd_status gemmd_set_describe(gemmd *connection, gemmd_set set, gemmd_set_info *info)
{
    API_REQUIRE(connection);
    API_REQUIRE(info);
    struct error error;
    if (sized_check(&sized_set_info, info, &error))
        return report(error.status, &error);
    connection_lock(connection);
    const struct handle *handle =
        handle_find(connection_handles(connection), HANDLE_SET, set, &error);
    if (handle)
        sized_fill(&sized_set_info, info, &handle->resident->info);
    return connection_leave(connection, handle ? STATUS_OK : STATUS_INVALID, &error);
}
