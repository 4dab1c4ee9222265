#include "client/lib/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/call.h"
#include "client/lib/session.h"
#include "client/lib/stream.h"
#include "client/lib/wait.h"

/* ---- Finding a block */

/* How many blocks start at or below `address`. */
static size_t count_up_to(const struct blocks *blocks, uintptr_t address)
{
    size_t low = 0, high = blocks->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if ((uintptr_t)blocks->by_address[middle]->region.data <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct block *find(const struct blocks *blocks, const void *data)
{
    const size_t count = count_up_to(blocks, (uintptr_t)data);
    struct block *block = count ? blocks->by_address[count - 1] : NULL;
    const bool inside =
        block && (uintptr_t)data - (uintptr_t)block->region.data < block->region.size_bytes;
    return inside ? block : NULL;
}

static bool insert(struct blocks *blocks, struct block *block)
{
    if (blocks->count == blocks->capacity) {
        const size_t capacity = 2 * blocks->capacity + 4;
        struct block **grown = reallocarray(blocks->by_address, capacity, sizeof(struct block *));
        if (!grown)
            return false;
        blocks->by_address = grown;
        blocks->capacity = capacity;
    }
    const size_t at = count_up_to(blocks, (uintptr_t)block->region.data);
    memmove(blocks->by_address + at + 1, blocks->by_address + at,
            (blocks->count++ - at) * sizeof(struct block *));
    blocks->by_address[at] = block;
    return true;
}

static void extract(struct blocks *blocks, const struct block *block)
{
    const size_t after = count_up_to(blocks, (uintptr_t)block->region.data);
    memmove(blocks->by_address + after - 1, blocks->by_address + after,
            (blocks->count-- - after) * sizeof(struct block *));
}

/* ---- Operands */

enum status memory_hold(struct request *request, struct operand *operand,
                        const struct matrix *matrix, const char *name, struct error *error)
{
    struct block *block = find(&request->connection->blocks, matrix->data);
    if (!block)
        return STATUS_OK;
    const int64_t offset = (uint8_t *)matrix->data - block->region.data;
    const struct extent extent = matrix_extent(matrix);
    if (offset + extent.first < 0 || offset + extent.end > (int64_t)block->asked_bytes)
        return failure(error, STATUS_INVALID,
                       "%s spans bytes %" PRId64 " to %" PRId64 " of a gemmd_alloc block of %zu",
                       name, offset + extent.first, offset + extent.end, block->asked_bytes);
    if (block->freeing)
        return failure(error, STATUS_INVALID, "%s is in memory that is being freed", name);
    block->users++;
    operand->block = block;
    return STATUS_OK;
}

enum status memory_place(struct request *request, struct operand *operand,
                         const struct matrix *matrix, enum access access, const char *name,
                         struct error *error)
{
    if (memory_hold(request, operand, matrix, name, error))
        return error->status;
    const struct block *block = operand->block;
    const bool is_aligned = ((uintptr_t)matrix->data & (element_size(matrix->type) - 1)) == 0;
    if (block && block->region.handle && is_aligned) {
        operand->place.base_case = GEMMD__WIRE__PLACE__BASE_HANDLE;
        operand->place.handle = block->region.handle;
        operand->place.offset_bytes = (uint64_t)((uint8_t *)matrix->data - block->region.data);
    } else if (access == ACCESS_WRITE) {
        stream_set_output(request, operand, matrix);
    } else {
        stream_add_input(request, operand, matrix, STREAM_ALIGN_BYTES);
    }
    return STATUS_OK;
}

/* ---- The end of a session */

/* A private page follows the file until it is first written. Adding 0 is a write that cannot undo
 * another thread's, which is why the race is harmless. */
__attribute__((no_sanitize("thread"))) static void copy_pages(const struct region *region)
{
    const size_t page_bytes = (size_t)getpagesize();
    for (size_t at = 0; at < region->size_bytes; at += page_bytes)
        __atomic_fetch_add((volatile uint8_t *)region->data + at, 0, __ATOMIC_RELAXED);
}

/* Mapping the same file privately is one step, so no write by another thread is lost, as it could
 * be between a copy and a remap. That is what the memfd is kept for. */
void blocks_detach(struct blocks *blocks, bool isolate)
{
    for (size_t i = 0; i < blocks->count; i++) {
        struct region *region = &blocks->by_address[i]->region;
        if (!region->handle)
            continue;
        const void *mapped = mmap(region->data, region->size_bytes, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, region->memfd, 0);
        if (mapped != MAP_FAILED && isolate && blocks->by_address[i]->users)
            copy_pages(region);
        close(region->memfd);
        region->handle = 0;
    }
}

/* ---- Allocating and freeing */

static void unmap(struct gemmd *connection, const struct region *region)
{
    munmap(region->data, region->size_bytes);
    if (region->handle) {
        close(region->memfd);
        request_close_handle(connection, region->handle, REQUEST_LAST);
    }
}

void blocks_fini(struct blocks *blocks)
{
    for (size_t i = 0; i < blocks->count; i++) {
        munmap(blocks->by_address[i]->region.data, blocks->by_address[i]->region.size_bytes);
        free(blocks->by_address[i]);
    }
    free(blocks->by_address);
    *blocks = (struct blocks){0};
}

static enum status add_block(struct gemmd *connection, struct block *block, struct error *error)
{
    if (insert(&connection->blocks, block))
        return STATUS_OK;
    unmap(connection, &block->region);
    return out_of_memory(error);
}

/* The block is added here, so that it is detached if the session ends before its caller wakes. */
static enum status read_region(struct request *request, const Gemmd__Wire__Result *result,
                               struct error *error)
{
    struct block *block = request->context;
    if (region_map(request, result, &block->region, error))
        return error->status;
    return add_block(request->connection, block, error);
}

static enum status ask_for_region(struct gemmd *connection, struct block *block, size_t size_bytes,
                                  struct error *error)
{
    struct request *request = region_request(connection, size_bytes);
    if (!request)
        return out_of_memory(error);
    request->read_result = read_region;
    request->context = block;
    return call_run(request, NULL, error);
}

static enum status allocate(struct gemmd *connection, struct block *block, struct error *error)
{
    const size_t size_bytes = round_up(block->asked_bytes ? block->asked_bytes : 1, getpagesize());
    if (link_is_local(connection->session->link)) {
        const uint64_t generation = connection->generation;
        const enum status status = ask_for_region(connection, block, size_bytes, error);
        const bool staging_gave_way = status == STATUS_QUOTA &&
                                      connection->generation == generation &&
                                      staging_trim(connection->session);
        return staging_gave_way ? ask_for_region(connection, block, size_bytes, error) : status;
    }
    void *data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return failure(error, STATUS_NO_MEMORY, "cannot allocate %zu bytes: %s", block->asked_bytes,
                       strerror(errno));
    block->region = (struct region){.data = data, .size_bytes = size_bytes};
    return add_block(connection, block, error);
}

gemmd_status gemmd_alloc(gemmd *connection, size_t size_bytes, void **data)
{
    API_REQUIRE(connection);
    API_REQUIRE(data);
    *data = NULL;
    struct error error;
    struct block *block = size_bytes <= LIMIT_SPAN ? calloc(1, sizeof *block) : NULL;
    if (!block)
        return api_report(
            failure(&error, STATUS_NO_MEMORY, "cannot allocate %zu bytes", size_bytes), &error);
    block->asked_bytes = size_bytes;
    enum status status = connection_enter(connection, &error);
    if (!status)
        status = allocate(connection, block, &error);
    if (status)
        free(block);
    else
        *data = block->region.data;
    return connection_leave(connection, status, &error);
}

static bool is_unused(const void *subject)
{
    return ((const struct block *)subject)->users == 0;
}

static enum status free_block(struct gemmd *connection, void *data, struct error *error)
{
    struct block *block = find(&connection->blocks, data);
    if (!block || block->region.data != data || block->freeing)
        return failure(error, STATUS_INVALID,
                       "%p is not from gemmd_alloc on this connection, or was already freed", data);
    block->freeing = true;
    wait_until(connection, is_unused, block, NEVER);
    extract(&connection->blocks, block);
    unmap(connection, &block->region);
    free(block);
    wait_send(connection);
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
