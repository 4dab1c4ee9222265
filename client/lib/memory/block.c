#include "client/lib/memory/block.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/memory/sizes.h"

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

struct block *blocks_find(const struct blocks *blocks, const void *data)
{
    const size_t count = count_up_to(blocks, (uintptr_t)data);
    struct block *block = count ? blocks->by_address[count - 1] : NULL;
    const bool inside =
        block && (uintptr_t)data - (uintptr_t)block->region.data < block->region.size_bytes;
    return inside ? block : NULL;
}

static bool make_room(struct blocks *blocks)
{
    if (blocks->count < blocks->capacity)
        return true;
    const size_t capacity = 2 * blocks->capacity + 4;
    struct block **grown = reallocarray(blocks->by_address, capacity, sizeof(struct block *));
    if (!grown)
        return false;
    blocks->by_address = grown;
    blocks->capacity = capacity;
    return true;
}

static void unmap(const struct region *region)
{
    munmap(region->data, region->size_bytes);
    if (region->handle)
        close(region->memfd);
}

enum status blocks_add(struct blocks *blocks, const struct region *region, size_t asked_bytes,
                       struct error *error)
{
    struct block *block = make_room(blocks) ? malloc(sizeof *block) : NULL;
    if (!block) {
        unmap(region);
        return out_of_memory(error);
    }
    *block = (struct block){.region = *region, .asked_bytes = asked_bytes};
    const size_t at = count_up_to(blocks, (uintptr_t)region->data);
    memmove(blocks->by_address + at + 1, blocks->by_address + at,
            (blocks->count++ - at) * sizeof(struct block *));
    blocks->by_address[at] = block;
    return STATUS_OK;
}

void blocks_forget(struct blocks *blocks, struct block *block)
{
    const size_t after = count_up_to(blocks, (uintptr_t)block->region.data);
    memmove(blocks->by_address + after - 1, blocks->by_address + after,
            (blocks->count-- - after) * sizeof(struct block *));
    free(block);
}

void blocks_remove(struct blocks *blocks, struct block *block)
{
    unmap(&block->region);
    blocks_forget(blocks, block);
}

void blocks_fini(struct blocks *blocks)
{
    for (size_t i = 0; i < blocks->count; i++) {
        unmap(&blocks->by_address[i]->region);
        free(blocks->by_address[i]);
    }
    free(blocks->by_address);
}

void blocks_detach(struct blocks *blocks, bool isolate)
{
    for (size_t i = 0; i < blocks->count; i++) {
        struct block *block = blocks->by_address[i];
        if (block->region.handle)
            region_detach(&block->region, isolate && block->users);
    }
}

enum status blocks_hold(const struct blocks *blocks, struct binding *binding,
                        const struct matrix *matrix, const char *name, struct error *error)
{
    struct block *block = blocks_find(blocks, matrix->data);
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
    binding->block = block;
    return STATUS_OK;
}

enum status blocks_place(const struct blocks *blocks, struct streams *streams,
                         struct binding *binding, const struct matrix *matrix, enum access access,
                         const char *name, struct error *error)
{
    if (blocks_hold(blocks, binding, matrix, name, error))
        return error->status;
    const struct block *block = binding->block;
    const bool is_aligned = ((uintptr_t)matrix->data & (element_size(matrix->type) - 1)) == 0;
    if (block && block->region.handle && is_aligned)
        binding_set_place(binding, block->region.handle,
                          (uint64_t)((uint8_t *)matrix->data - block->region.data));
    else if (access == ACCESS_WRITE)
        stream_add_output(streams, binding, matrix);
    else
        stream_add_input(streams, binding, matrix, STREAM_ALIGN_BYTES);
    return STATUS_OK;
}
