#include "client/lib/staging.h"

#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/call.h"
#include "client/lib/region.h"
#include "client/lib/session.h"
#include "client/lib/stream.h"

#define SMALLEST_BYTES (UINT64_C(256) << 10)
#define LARGEST_BYTES (UINT64_C(2) << 30)
#define IDLE_NS (5 * SECOND_NS)

/* Two stages let a copy overlap a product. More are made only while they stay cheap. */
enum {
    OVERLAP_STAGES = 2,
    MAX_STAGES = 16,
    CHEAP_BYTES = 64 << 20,
    OUTPUT_ALIGN_BYTES = 4096
};

struct stage {
    struct list node;
    struct staging *staging;
    struct region region;
    bool busy;
};

void staging_init(struct staging *staging)
{
    *staging = (struct staging){0};
    list_init(&staging->stages);
}

static void stage_destroy(struct stage *stage)
{
    munmap(stage->region.data, stage->region.size_bytes);
    list_remove(&stage->node);
    free(stage);
}

void staging_fini(struct staging *staging)
{
    list_for_each(struct stage, stage, &staging->stages, node)
        stage_destroy(stage);
}

bool staging_trim(struct session *session)
{
    bool released = false;
    list_for_each(struct stage, stage, &session->staging.stages, node) {
        if (stage->busy)
            continue;
        request_close_handle(session->connection, stage->region.handle, REQUEST_FIRST);
        stage_destroy(stage);
        released = true;
    }
    return released;
}

uint64_t staging_due_ns(const struct staging *staging)
{
    const bool is_idle = staging->busy_count == 0 && !list_is_empty(&staging->stages);
    return is_idle ? staging->used_ns + IDLE_NS : NEVER;
}

static enum status add_stage(struct request *request, const Gemmd__Wire__Result *result,
                             struct error *error)
{
    struct staging *staging = request->context;
    struct stage *stage = request->owned;
    if (region_map(request, result, &stage->region, error))
        return error->status;
    close(stage->region.memfd);
    request->owned = NULL;
    stage->staging = staging;
    staging->used_ns = host_now_ns();
    list_append(&staging->stages, &stage->node);
    return STATUS_OK;
}

static void end_growth(struct request *request, enum status status)
{
    struct staging *staging = request->context;
    staging->growing = false;
    if (status) {
        staging->refused_bytes = request->body.region_create.size_bytes;
        staging->retry_ns = host_now_ns() + IDLE_NS;
    }
}

/* False without memory. */
static bool grow(struct session *session, uint64_t size_bytes)
{
    struct request *request = region_request(session->connection, size_bytes);
    if (!request)
        return false;
    if (!(request->owned = calloc(1, sizeof(struct stage)))) {
        request_destroy(request);
        return false;
    }
    request->context = &session->staging;
    request->read_result = add_stage;
    request->on_end = end_growth;
    session->staging.growing = true;
    session_submit(session, request, REQUEST_FIRST);
    staging_trim(session); /* The idle ones are too small, and their quota is freed first. */
    return true;
}

static struct stage *find_smallest_free(const struct staging *staging, uint64_t size_bytes)
{
    struct stage *best = NULL;
    list_for_each(struct stage, stage, &staging->stages, node)
        if (!stage->busy && stage->region.size_bytes >= size_bytes &&
            (!best || stage->region.size_bytes < best->region.size_bytes))
            best = stage;
    return best;
}

static uint64_t output_offset_bytes(const struct request *request)
{
    return round_up(request->input_bytes, OUTPUT_ALIGN_BYTES);
}

static void use_stage(struct request *request, struct stage *stage)
{
    request->stage = stage;
    stage->busy = true;
    stage->staging->busy_count++;
    stage->staging->busy_bytes += stage->region.size_bytes;
    stream_read(request, stage->region.data, request->input_bytes);
    call_count_bytes(request, request->input_bytes);
    for (size_t i = 0; i < request->operand_count; i++) {
        struct operand *operand = &request->operands[i];
        if (!operand->matrix.data)
            continue;
        operand->place.base_case = GEMMD__WIRE__PLACE__BASE_HANDLE;
        operand->place.handle = stage->region.handle;
        if (operand == request->output)
            operand->place.offset_bytes = output_offset_bytes(request);
    }
}

/* Up to a quarter more, so that sizes which creep upwards do not each make a region. */
static uint64_t generous_bytes(uint64_t size_bytes)
{
    uint64_t unit = SMALLEST_BYTES / 4;
    while (unit * 8 <= size_bytes)
        unit *= 2;
    return round_up(size_bytes, unit);
}

bool staging_prepare(struct session *session, struct request *request)
{
    struct staging *staging = &session->staging;
    const uint64_t size_bytes = output_offset_bytes(request) + request->output_bytes;
    if (size_bytes < SMALLEST_BYTES || size_bytes > LARGEST_BYTES || request->stage ||
        !link_is_local(session->link) ||
        request->message.body_case == GEMMD__WIRE__REQUEST__BODY_SET_PUT)
        return true;
    struct stage *stage = find_smallest_free(staging, size_bytes);
    if (stage) {
        use_stage(request, stage);
        return true;
    }
    const uint64_t new_bytes = generous_bytes(size_bytes);
    if (staging->growing)
        return false;
    if (new_bytes >= staging->refused_bytes && host_now_ns() < staging->retry_ns)
        return true;
    if (staging->busy_count >= MAX_STAGES ||
        (staging->busy_count >= OVERLAP_STAGES && staging->busy_bytes + new_bytes > CHEAP_BYTES))
        return false;
    return !grow(session, new_bytes);
}

void staging_collect(struct request *request)
{
    stream_write(request, request->stage->region.data + output_offset_bytes(request),
                 request->output_bytes);
    call_count_bytes(request, request->output_bytes);
}

void staging_return(struct stage *stage)
{
    stage->busy = false;
    stage->staging->busy_count--;
    stage->staging->busy_bytes -= stage->region.size_bytes;
    stage->staging->used_ns = host_now_ns();
}
