#include "client/lib/session/resident.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/memory/sizes.h"

struct resident *resident_create(struct queue *queue, uint64_t handle)
{
    struct resident *resident = malloc(sizeof *resident);
    if (resident)
        *resident = (struct resident){
            .queue = queue, .references = 1, .handle = handle, .generation = queue->generation};
    else
        queue_close_handle(queue, handle, QUEUE_LAST);
    return resident;
}

void resident_drop(struct resident *resident)
{
    if (--resident->references > 0)
        return;
    if (resident_is_current(resident))
        queue_close_handle(resident->queue, resident->handle, QUEUE_LAST);
    checkpoint_fini(&resident->page);
    free(resident);
}

enum status resident_check(const struct resident *resident, struct error *error)
{
    if (resident->is_set || resident_is_current(resident))
        return STATUS_OK;
    return failure(error, STATUS_STALE,
                   "the tensor is gone: it was anonymous, and ended with its session, at a lost "
                   "connection or a fork");
}

static void drop_unopened(struct request *request, const struct error *error)
{
    (void)error;
    for (size_t i = 0; i < request->binding_count; i++)
        if (request->bindings[i].unopened)
            resident_drop(request->bindings[i].unopened);
}

void resident_place(struct resident *resident, uint32_t member, uint64_t offset_bytes,
                    enum access access, struct request *request, struct binding *binding)
{
    binding_set_place(binding, resident->handle, offset_bytes);
    binding->place.member = member;
    binding->writes_tensor = access == ACCESS_WRITE && !resident->is_set;
    if (resident_is_current(resident))
        return;
    resident->references++;
    binding->unopened = resident;
    request->has_unopened = true;
    request->on_end = drop_unopened;
}

/* ---- Opening a set again */

static enum status read_reopened(struct request *request, const Gemmd__Wire__Result *result,
                                 struct error *error)
{
    struct resident *set = request->context;
    (void)error;
    set->handle = result->handle;
    set->generation = set->queue->generation;
    return STATUS_OK;
}

static bool awaits(const struct request *request, const struct resident *set)
{
    for (size_t i = 0; i < request->binding_count; i++)
        if (request->bindings[i].unopened == set)
            return true;
    return false;
}

static void fail_users(const struct resident *set, struct error error)
{
    if (error.status == STATUS_NOT_FOUND || error.status == STATUS_DENIED ||
        error.status == STATUS_STALE)
        error_format(&error, STATUS_STALE,
                     "the set %s was replaced or removed, or the daemon restarted without it, so "
                     "this handle's version is gone; put or open the set again",
                     set->info.name);
    list_for_each(struct request, request, &set->queue->requests, node)
        if (awaits(request, set))
            queue_withdraw(set->queue, request, &error);
}

static void end_reopening(struct request *request, const struct error *error)
{
    struct resident *set = request->context;
    set->reopening = false;
    if (error)
        fail_users(set, *error);
    resident_drop(set);
}

static ProtobufCBinaryData text_field(char *text)
{
    return (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
}

static void reopen(struct queue *queue, struct resident *set)
{
    struct request *request = request_create(&queue->spares, 0);
    if (!request) {
        (void)out_of_memory(&queue->failure);
        return;
    }
    Gemmd__Wire__SetOpen *open = request_set_body(request, set_open, SET_OPEN);
    open->name = text_field(set->info.name);
    open->version = text_field(set->info.version);
    request->read_result = read_reopened;
    request->on_end = end_reopening;
    request->context = set;
    set->references++;
    set->reopening = true;
    queue_add(queue, request, QUEUE_FIRST);
}

bool residents_prepare(struct queue *queue, struct request *request)
{
    if (!request->has_unopened)
        return true;
    request->has_unopened = false;
    for (size_t i = 0; i < request->binding_count; i++) {
        struct binding *binding = &request->bindings[i];
        struct resident *set = binding->unopened;
        if (set && resident_is_current(set)) {
            binding->place.handle = set->handle;
            binding->unopened = NULL;
            resident_drop(set);
        } else if (set) {
            request->has_unopened = true;
            if (!set->reopening)
                reopen(queue, set);
        }
    }
    return !request->has_unopened;
}
