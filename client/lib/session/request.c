#include "client/lib/session/request.h"

#include <stdlib.h>

#include "client/lib/memory/block.h"
#include "client/lib/memory/bounce.h"
#include "proto/base/limits.h"
#include "proto/wire/record.h"

enum {
    MAX_SPARES = LIMIT_OPEN_REQUESTS,

    /* Upper bounds on encoded sizes, with every number at its longest. */
    HEADER_BYTES = 64,
    PROBLEM_BYTES = 64,
    LAYER_BYTES = 128,
    VIEW_BYTES = 112 /* Also of a quantised weight's own view with its terms. */
};

struct allocation {
    struct allocation *next;
    max_align_t data[];
};

_Static_assert(sizeof(struct record_problem) <= PROBLEM_BYTES &&
                   sizeof(struct record_view) <= VIEW_BYTES,
               "the bounds hold for records too");

void spares_init(struct spares *spares)
{
    spares->count = 0;
    list_init(&spares->requests);
}

void spares_fini(struct spares *spares)
{
    list_for_each(struct request, request, &spares->requests, node)
        free(request);
}

/* One that is too small is freed, so the spares grow to fit what the program asks for. */
static struct request *take_spare(struct spares *spares, size_t binding_capacity)
{
    struct request *request = list_first(&spares->requests, struct request, node);
    if (!request)
        return NULL;
    list_remove(&request->node);
    spares->count--;
    if (request->binding_capacity >= binding_capacity)
        return request;
    free(request);
    return NULL;
}

struct request *request_create(struct spares *spares, size_t binding_capacity)
{
    struct request *request = take_spare(spares, binding_capacity);
    if (request)
        binding_capacity = request->binding_capacity;
    else if (!(request = malloc(sizeof *request + binding_capacity * sizeof(struct binding))))
        return NULL;
    *request = (struct request){.spares = spares,
                                .message = GEMMD__WIRE__REQUEST__INIT,
                                .binding_capacity = binding_capacity};
    list_init(&request->node);
    return request;
}

static void destroy(struct request *request)
{
    struct spares *spares = request->spares;
    for (size_t i = 0; i < request->binding_count; i++)
        if (request->bindings[i].block)
            request->bindings[i].block->users--;
    if (request->bounce)
        bounce_return(request->bounce);
    free(request->owned);
    for (struct allocation *next; request->allocations; request->allocations = next) {
        next = request->allocations->next;
        free(request->allocations);
    }
    if (request->binding_capacity > MOST_OPERANDS || spares->count == MAX_SPARES) {
        free(request);
        return;
    }
    list_append(spares->requests.next, &request->node); /* First, while it is cached. */
    spares->count++;
}

void *request_allocate(struct request *request, size_t size_bytes)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + size_bytes);
    if (!allocation)
        return NULL;
    allocation->next = request->allocations;
    request->allocations = allocation;
    return allocation->data;
}

struct binding *request_add_binding(struct request *request)
{
    struct binding *binding = &request->bindings[request->binding_count++];
    binding_init(binding);
    return binding;
}

/* Measuring costs as much as packing, which matters for a problem. Any place may yet change. */
void request_measure(struct request *request)
{
    const Gemmd__Wire__Request__BodyCase body = request->message.body_case;
    request->envelope_bytes = HEADER_BYTES;
    if (body == GEMMD__WIRE__REQUEST__BODY_PROBLEM)
        request->envelope_bytes += PROBLEM_BYTES;
    else if (body == GEMMD__WIRE__REQUEST__BODY_MLP || body == GEMMD__WIRE__REQUEST__BODY_MOE)
        request->envelope_bytes += LAYER_BYTES;
    else
        request->envelope_bytes += gemmd__wire__request__get_packed_size(&request->message);
    if (!request_fills_set(request))
        request->envelope_bytes += request->binding_count * VIEW_BYTES;
}

void request_join(struct request *request, struct gemmd_call *call, size_t index)
{
    request->call = call;
    request->index = index;
    call->total_bytes += request->streams.input_bytes + request->streams.output_bytes;
    call_add(call, index, &request->in_call);
}

void request_end(struct request *request, const struct error *error)
{
    list_remove(&request->node);
    if (request->on_end)
        request->on_end(request, error);
    if (request->call)
        call_remove(request->call, request->index, &request->in_call, error);
    destroy(request);
}
