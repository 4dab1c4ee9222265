/* gemmd_alloc's memory: a region from a local daemon, and else plain pages. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/api/submit.h"
#include "proto/base/limits.h"

struct allocation {
    size_t asked_bytes;
    struct region region;
};

/* The block is added here, so that it is detached if the session ends before its caller wakes. */
static enum status read_region(struct request *request, const Gemmd__Wire__Result *result,
                               struct error *error)
{
    gemmd *connection = connection_of(request->call);
    struct link *link = connection_courier(connection)->link;
    struct allocation *allocation = request->context;
    struct region *region = &allocation->region;
    region->handle = result->handle;
    region->memfd = link->methods->take_region(link, result->handle);
    if (!region_map(region, error) &&
        !blocks_add(connection_blocks(connection), region, allocation->asked_bytes, error))
        return STATUS_OK;
    queue_close_handle(connection_queue(connection), result->handle, QUEUE_LAST);
    return error->status;
}

static enum status ask_for_region(gemmd *connection, struct allocation *allocation,
                                  struct error *error)
{
    struct request *request = submit_request(connection, 0);
    if (!request)
        return out_of_memory(error);
    request_set_body(request, region_create, REGION_CREATE)->size_bytes =
        allocation->region.size_bytes;
    request->read_result = read_region;
    request->context = allocation;
    return submit_one(connection, request, NULL, error);
}

static bool has_no_loan_coming(const void *courier)
{
    const struct lender *lender = courier_lender(courier);
    return !lender || !lender->coming;
}

/* The library's own regions give way to the caller's. */
static enum status allocate_region(gemmd *connection, struct allocation *allocation,
                                   struct error *error)
{
    struct courier *courier = connection_courier(connection);
    const uint64_t generation = courier->queue.generation;
    const enum status status = ask_for_region(connection, allocation, error);
    if (status != STATUS_QUOTA && status != STATUS_NO_MEMORY)
        return status;
    wait_until(connection_gate(connection), has_no_loan_coming, courier, NEVER);
    if (courier->queue.generation == generation && session_trim(courier->session))
        return ask_for_region(connection, allocation, error);
    return status;
}

static enum status allocate(gemmd *connection, struct allocation *allocation, struct error *error)
{
    struct region *region = &allocation->region;
    const size_t asked_bytes = allocation->asked_bytes;
    if (asked_bytes > LIMIT_SPAN)
        return failure(error, STATUS_NO_MEMORY, "cannot allocate %zu bytes", asked_bytes);
    if (submit_await_session(connection, error))
        return error->status;
    region->size_bytes = round_up(asked_bytes ? asked_bytes : 1, getpagesize());
    if (link_is_local(connection_courier(connection)->link))
        return allocate_region(connection, allocation, error);
    region->data =
        mmap(NULL, region->size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region->data == MAP_FAILED)
        return failure(error, STATUS_NO_MEMORY, "cannot allocate %zu bytes: %s", asked_bytes,
                       strerror(errno));
    return blocks_add(connection_blocks(connection), region, asked_bytes, error);
}

gemmd_status gemmd_alloc(gemmd *connection, size_t size_bytes, void **data)
{
    API_REQUIRE(connection);
    API_REQUIRE(data);
    struct error error;
    struct allocation allocation = {.asked_bytes = size_bytes};
    connection_enter(connection);
    const enum status status = allocate(connection, &allocation, &error);
    *data = status ? NULL : allocation.region.data;
    return connection_leave(connection, status, &error);
}

static bool is_unused(const void *block)
{
    return ((const struct block *)block)->users == 0;
}

static enum status free_block(gemmd *connection, void *data, struct error *error)
{
    struct block *block = blocks_find(connection_blocks(connection), data);
    if (!block || block->region.data != data || block->freeing)
        return failure(error, STATUS_INVALID,
                       "%p is not from gemmd_alloc on this connection, or was already freed", data);
    block->freeing = true;
    wait_until(connection_gate(connection), is_unused, block, NEVER);
    if (block->region.handle)
        queue_close_handle(connection_queue(connection), block->region.handle, QUEUE_LAST);
    blocks_remove(connection_blocks(connection), block);
    wait_send(connection_gate(connection));
    return STATUS_OK;
}

gemmd_status gemmd_free(gemmd *connection, void *data)
{
    if (!data)
        return GEMMD_OK;
    API_REQUIRE(connection);
    struct error error;
    connection_lock(connection);
    return connection_leave(connection, free_block(connection, data, &error), &error);
}
