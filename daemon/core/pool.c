#include "daemon/core/pool.h"

#include <stdlib.h>

void pool_init(struct pool *pool)
{
    *pool = (struct pool){0};
    list_init(&pool->segments);
    list_init(&pool->free);
}

bool pool_add(struct pool *pool, void *data, uint64_t size_bytes)
{
    struct segment *segment = malloc(sizeof *segment);
    struct block *block = malloc(sizeof *block);
    if (!segment || !block) {
        free(segment);
        free(block);
        return false;
    }
    *segment = (struct segment){.data = data, .size_bytes = size_bytes};
    *block = (struct block){.segment = segment, .data = data, .size_bytes = size_bytes};
    list_init(&segment->blocks);
    list_append(&segment->blocks, &block->in_segment);
    list_append(&pool->segments, &segment->link);
    list_append(&pool->free, &block->in_free);
    pool->size_bytes += size_bytes;
    return true;
}

/* Leaves the rest of `block` free. Without memory for that, the block just stays too large. */
static void split(struct pool *pool, struct block *block, uint64_t size_bytes)
{
    struct block *rest = block->size_bytes > size_bytes ? malloc(sizeof *rest) : NULL;
    if (!rest)
        return;
    *rest = (struct block){.segment = block->segment,
                           .data = block->data + size_bytes,
                           .size_bytes = block->size_bytes - size_bytes};
    block->size_bytes = size_bytes;
    list_append(block->in_segment.next, &rest->in_segment);
    list_append(pool->free.next, &rest->in_free);
}

struct block *pool_take(struct pool *pool, uint64_t size_bytes)
{
    size_bytes = round_up(size_bytes ? size_bytes : 1, POOL_ALIGN_BYTES);
    struct block *best = NULL;
    list_for_each(struct block, block, &pool->free, in_free) {
        if (block->size_bytes >= size_bytes && (!best || block->size_bytes < best->size_bytes))
            best = block;
        if (block->size_bytes == size_bytes)
            break;
    }
    if (!best)
        return NULL;
    list_remove(&best->in_free);
    split(pool, best, size_bytes);
    best->segment->used_bytes += best->size_bytes;
    best->segment->age = 0;
    pool->used_bytes += best->size_bytes;
    return best;
}

static void absorb_if_free(struct block *block, struct list *neighbour)
{
    struct block *other =
        list_item(&block->segment->blocks, neighbour, offsetof(struct block, in_segment));
    if (!other || !list_is_linked(&other->in_free))
        return;
    if (other->data < block->data)
        block->data = other->data;
    block->size_bytes += other->size_bytes;
    list_remove(&other->in_segment);
    list_remove(&other->in_free);
    free(other);
}

void pool_give(struct pool *pool, struct block *block)
{
    block->segment->used_bytes -= block->size_bytes;
    pool->used_bytes -= block->size_bytes;
    absorb_if_free(block, block->in_segment.previous);
    absorb_if_free(block, block->in_segment.next);
    list_append(pool->free.next, &block->in_free);
}

bool pool_age(struct pool *pool)
{
    bool found = false;
    list_for_each(struct segment, segment, &pool->segments, link) {
        segment->age += segment->used_bytes == 0;
        found |= segment->used_bytes == 0;
    }
    return found;
}

void pool_remove_unused(struct pool *pool, unsigned age, struct list *removed)
{
    list_for_each(struct segment, segment, &pool->segments, link) {
        if (segment->used_bytes || segment->age < age)
            continue;
        struct block *block = container_of(segment->blocks.next, struct block, in_segment);
        list_remove(&block->in_free);
        free(block);
        list_remove(&segment->link);
        list_append(removed, &segment->link);
        pool->size_bytes -= segment->size_bytes;
    }
}
