#include "client/lib/session/detour.h"

#include "client/lib/memory/sizes.h"
#include "client/lib/session/clock.h"

#define LARGEST_BYTES (UINT64_C(2) << 30)

/* Two regions let a copy overlap a product. More are made only while they stay cheap. */
enum {
    OVERLAP_REGIONS = 2,
    MAX_REGIONS = 16,
    CHEAP_BYTES = 64 << 20,
    OUTPUT_ALIGN_BYTES = 4096
};

void detour_init(struct detour *detour, struct queue *queue, struct link *link,
                 struct lender *lender)
{
    *detour = (struct detour){.queue = queue, .link = link, .lender = lender};
    bounces_init(&detour->bounces);
}

void detour_fini(struct detour *detour)
{
    crew_dismiss(&detour->crew);
    bounces_fini(&detour->bounces);
}

static bool release_idle(struct detour *detour)
{
    const bool has_idle = !list_is_empty(&detour->bounces.idle);
    for (uint64_t handle; (handle = bounces_remove_idle(&detour->bounces));)
        queue_close_handle(detour->queue, handle, QUEUE_FIRST);
    return has_idle;
}

bool detour_trim(struct detour *detour)
{
    crew_dismiss(&detour->crew);
    return release_idle(detour);
}

uint64_t detour_due_ns(const struct detour *detour)
{
    const struct bounces *bounces = &detour->bounces;
    const bool is_idle = bounces->busy_count == 0 && !list_is_empty(&bounces->idle);
    return is_idle ? bounces->used_ns + REGION_IDLE_NS : NEVER;
}

static enum status add_region(struct request *request, const Gemmd__Wire__Result *result,
                              struct error *error)
{
    struct detour *detour = request->context;
    struct region region = {.size_bytes = request->body.region_create.size_bytes,
                            .handle = result->handle,
                            .memfd =
                                detour->link->methods->take_region(detour->link, result->handle)};
    if (!region_map(&region, error) && !bounces_add(&detour->bounces, &region, error))
        return STATUS_OK;
    queue_close_handle(detour->queue, result->handle, QUEUE_LAST);
    return error->status;
}

static void end_growth(struct request *request, const struct error *error)
{
    struct detour *detour = request->context;
    detour->growing = false;
    if (error) {
        detour->refused_bytes = request->body.region_create.size_bytes;
        detour->retry_ns = host_now_ns() + REGION_IDLE_NS;
    }
}

/* False without memory. */
static bool grow(struct detour *detour, uint64_t size_bytes)
{
    struct request *request = request_create(&detour->queue->spares, 0);
    if (!request)
        return false;
    request_set_body(request, region_create, REGION_CREATE)->size_bytes = size_bytes;
    request->context = detour;
    request->read_result = add_region;
    request->on_end = end_growth;
    detour->growing = true;
    queue_add(detour->queue, request, QUEUE_FIRST);
    release_idle(detour); /* The idle ones are too small, and their quota is freed first. */
    return true;
}

static uint64_t output_offset_bytes(const struct request *request)
{
    return round_up(request->streams.input_bytes, OUTPUT_ALIGN_BYTES);
}

static void move_streams(struct detour *detour, struct request *request)
{
    const struct region *region = &request->bounce->region;
    stream_read_all(&request->streams, region->data, &detour->crew);
    request_count_bytes(request, request->streams.input_bytes);
    for (size_t i = 0; i < request->binding_count; i++) {
        struct binding *binding = &request->bindings[i];
        const uint64_t offset_bytes =
            binding->in_output ? output_offset_bytes(request) + binding->output_offset_bytes
                               : binding->place.offset_bytes;
        if (binding->copied.data)
            binding_set_place(binding, region->handle, offset_bytes);
    }
}

bool detour_prepare(struct detour *detour, struct request *request)
{
    struct bounces *bounces = &detour->bounces;
    const uint64_t size_bytes = output_offset_bytes(request) + request->streams.output_bytes;
    if (size_bytes < REGION_SMALLEST_BYTES || size_bytes > LARGEST_BYTES || request->bounce ||
        !link_is_local(detour->link) || request_fills_set(request))
        return true;
    if ((request->bounce = bounces_take(bounces, size_bytes))) {
        move_streams(detour, request);
        return true;
    }
    const uint64_t new_bytes = region_generous_bytes(size_bytes);
    if (detour->growing)
        return false;
    if (new_bytes >= detour->refused_bytes && host_now_ns() < detour->retry_ns) {
        if (!lender_give_way(detour->lender))
            return true;
        detour->retry_ns = 0;
    }
    if (bounces->busy_count >= MAX_REGIONS ||
        (bounces->busy_count >= OVERLAP_REGIONS && bounces->busy_bytes + new_bytes > CHEAP_BYTES))
        return false;
    return !grow(detour, new_bytes);
}

void detour_collect(struct detour *detour, struct request *request)
{
    stream_write_all(&request->streams, request->bounce->region.data + output_offset_bytes(request),
                     &detour->crew);
    request_count_bytes(request, request->streams.output_bytes);
}
