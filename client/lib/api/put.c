/* Putting a set, and appending to one. A put's tensors are described in the request where they fit,
 * as every daemon takes them, and otherwise in a listing at the end of its input. */
#include "client/lib/api/inventory.h"
#include "client/lib/api/set.h"
#include "client/lib/api/sized.h"
#include "client/lib/api/submit.h"

enum {
    ENVELOPE_SPARE_BYTES = 1024
};

/* A public function's arguments. */
struct change {
    enum status (*fill)(struct request *request, const struct change *change,
                        const struct inventory *inventory, struct error *error);
    const char *name, *version;
    const gemmd_array *arrays;
    size_t count;
    uint64_t flags;
};

static bool fits_envelope(struct request *request, size_t count)
{
    if (count > LIMIT_UNPAGED_TENSORS)
        return false;
    request_measure(request);
    return request->envelope_bytes <= LIMIT_ENVELOPE_BYTES - ENVELOPE_SPARE_BYTES;
}

static enum status fill_put(struct request *request, const struct change *change,
                            const struct inventory *inventory, struct error *error)
{
    if (sized_check_flags(change->flags, GEMMD_PUBLISH | GEMMD_IF_ABSENT, error))
        return error->status;
    if (change->version && change->flags & GEMMD_IF_ABSENT)
        return failure(error, STATUS_INVALID, "a set cannot both be absent and have a version");
    Gemmd__Wire__SetPut *put = request_set_body(request, set_put, SET_PUT);
    put->name = inventory->name;
    put->version = inventory->version;
    put->publish = (change->flags & GEMMD_PUBLISH) != 0;
    put->if_absent = (change->flags & GEMMD_IF_ABSENT) != 0;
    put->n_tensors = change->count;
    put->tensors = inventory->tensors;
    const bool is_listed = !fits_envelope(request, change->count);
    /* A daemon that has appends has pages too. */
    request->needs = change->version ? NEEDS_APPEND : is_listed ? NEEDS_SET_PAGES : NEEDS_NOTHING;
    if (!is_listed)
        return STATUS_OK;
    put->n_tensors = 0;
    put->listing_bytes = inventory->listing_bytes;
    put->listed_count = (uint32_t)change->count;
    return inventory_add_listing(inventory, request, error);
}

static enum status fill_append(struct request *request, const struct change *change,
                               const struct inventory *inventory, struct error *error)
{
    if (change->flags & GEMMD_IF_ABSENT)
        return failure(error, STATUS_INVALID, "GEMMD_IF_ABSENT is for a put, not an append");
    if (sized_check_flags(change->flags, GEMMD_PUBLISH, error))
        return error->status;
    if (change->count == 0)
        return failure(error, STATUS_INVALID, "an append needs at least one array");
    Gemmd__Wire__SetAppend *append = request_set_body(request, set_append, SET_APPEND);
    append->name = inventory->name;
    append->version = inventory->version;
    append->publish = (change->flags & GEMMD_PUBLISH) != 0;
    append->n_tensors = change->count;
    append->tensors = inventory->tensors;
    request->needs = NEEDS_APPEND;
    if (fits_envelope(request, change->count))
        return STATUS_OK;
    return failure(error, STATUS_INVALID,
                   "an append has %zu tensors, but takes at most %d, with 2 MiB of names",
                   change->count, LIMIT_UNPAGED_TENSORS);
}

static enum status read_changed(struct request *request, const Gemmd__Wire__Result *result,
                                struct error *error)
{
    gemmd *connection = connection_of(request->call);
    struct resident *resident = NULL;
    enum status status = set_read_result(connection_queue(connection), result, &resident, error);
    if (status)
        return status;
    if (request->context)
        status =
            handle_open(connection_handles(connection), resident, 0, NULL, request->context, error);
    resident_drop(resident);
    return status;
}

static enum status submit(gemmd *connection, const struct change *change, gemmd_set *set,
                          gemmd_call **call, struct error *error)
{
    if (change->count > LIMIT_SET_TENSORS)
        return failure(error, STATUS_INVALID, "the set has %zu tensors, but the limit is %d",
                       change->count, LIMIT_SET_TENSORS);
    if (change->version && !*change->version)
        return failure(error, STATUS_INVALID, "the version is empty; give NULL for any");
    if (set && handles_check_room(connection_handles(connection), error))
        return STATUS_QUOTA;
    struct request *request = submit_request(connection, change->count + 1);
    if (!request)
        return out_of_memory(error);
    struct inventory inventory;
    if (inventory_init(&inventory, connection_blocks(connection), request, change->name,
                       change->version, change->arrays, change->count, error) ||
        change->fill(request, change, &inventory, error)) {
        request_end(request, error);
        return error->status;
    }
    request->read_result = read_changed;
    request->context = set;
    return submit_one(connection, request, call, error);
}

static gemmd_status run(const char *function, gemmd *connection, const struct change *change,
                        gemmd_set *set, gemmd_call **call)
{
    if (set)
        *set = 0;
    if (call)
        *call = NULL;
    if (!connection || !change->name)
        return report_null(function, connection ? "name" : "connection");
    if (change->count > 0 && !change->arrays)
        return report_null(function, "arrays");
    struct error error;
    connection_enter(connection);
    return connection_leave(connection, submit(connection, change, set, call, &error), &error);
}

gemmd_status gemmd_set_put(gemmd *connection, const char *name, const gemmd_array *arrays,
                           size_t count, uint64_t flags, gemmd_set *set, gemmd_call **call)
{
    const struct change change = {fill_put, name, NULL, arrays, count, flags};
    return run(__func__, connection, &change, set, call);
}

gemmd_status gemmd_set_replace(gemmd *connection, const char *name, const char *version,
                               const gemmd_array *arrays, size_t count, uint64_t flags,
                               gemmd_set *set, gemmd_call **call)
{
    const struct change change = {fill_put, name, version, arrays, count, flags};
    return run(__func__, connection, &change, set, call);
}

gemmd_status gemmd_set_append(gemmd *connection, const char *name, const char *version,
                              const gemmd_array *arrays, size_t count, uint64_t flags,
                              gemmd_set *set, gemmd_call **call)
{
    const struct change change = {fill_append, name, version, arrays, count, flags};
    return run(__func__, connection, &change, set, call);
}
