#include "daemon/core/memory/pool.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    BIN_STEP_BITS = 3,
    QUICK_TRIES = 4
};

void pool_init(struct pool *pool)
{
    *pool = (struct pool){0};
    list_init(&pool->chunks);
    for (int bin = 0; bin < POOL_BINS; bin++)
        list_init(&pool->bins[bin]);
}

void pool_fini(struct pool *pool)
{
    free(pool->spare);
}

static int bin_of(uint64_t size_bytes)
{
    const uint64_t units = size_bytes / POOL_ALIGN_BYTES;
    const int shift = MAX(63 - __builtin_clzll(units | 1) - BIN_STEP_BITS, 0);
    return MIN((shift << BIN_STEP_BITS) + (int)(units >> shift), POOL_BINS - 1);
}

static void file(struct pool *pool, struct block *block)
{
    const int bin = bin_of(block->size_bytes);
    list_append(pool->bins[bin].next, &block->in_bin);
    pool->filled[bin / 64] |= UINT64_C(1) << bin % 64;
}

static void unfile(struct pool *pool, struct block *block)
{
    const int bin = bin_of(block->size_bytes);
    list_remove(&block->in_bin);
    if (list_is_empty(&pool->bins[bin]))
        pool->filled[bin / 64] &= ~(UINT64_C(1) << bin % 64);
}

bool pool_add(struct pool *pool, void *data, uint64_t size_bytes)
{
    struct chunk *chunk = malloc(sizeof *chunk);
    struct block *block = malloc(sizeof *block);
    if (!chunk || !block) {
        free(chunk);
        free(block);
        return false;
    }
    *chunk = (struct chunk){.data = data, .size_bytes = size_bytes};
    *block = (struct block){.chunk = chunk, .data = data, .size_bytes = size_bytes};
    list_init(&chunk->blocks);
    list_append(&chunk->blocks, &block->in_chunk);
    list_append(&pool->chunks, &chunk->link);
    file(pool, block);
    pool->size_bytes += size_bytes;
    return true;
}

/* Cuts an unfiled block down to `size_bytes`, and gives the rest, unfiled too. NULL, with nothing
 * cut, when there is no rest or no memory. */
static struct block *split(struct pool *pool, struct block *block, uint64_t size_bytes)
{
    if (block->size_bytes == size_bytes)
        return NULL;
    struct block *rest = pool->spare ? pool->spare : malloc(sizeof *rest);
    if (!rest)
        return NULL;
    pool->spare = NULL;
    *rest = (struct block){.chunk = block->chunk,
                           .data = block->data + size_bytes,
                           .size_bytes = block->size_bytes - size_bytes};
    block->size_bytes = size_bytes;
    list_init(&rest->in_bin);
    list_append(block->in_chunk.next, &rest->in_chunk);
    return rest;
}

static struct block *search_bin(struct pool *pool, uint64_t size_bytes, size_t tries)
{
    list_for_each(struct block, block, &pool->bins[bin_of(size_bytes)], in_bin)
        if (block->size_bytes >= size_bytes || tries-- == 0)
            return block->size_bytes >= size_bytes ? block : NULL;
    return NULL;
}

static struct block *first_above(struct pool *pool, int bin)
{
    for (int word = bin / 64; word < POOL_BINS / 64; word++) {
        const uint64_t above = word > bin / 64 ? UINT64_MAX : ~UINT64_C(1) << bin % 64;
        if (pool->filled[word] & above)
            return list_first(&pool->bins[word * 64 + __builtin_ctzll(pool->filled[word] & above)],
                              struct block, in_bin);
    }
    return NULL;
}

/* Any block of a higher bin will do. Its own bin is searched in full only as a last resort. */
struct block *pool_take(struct pool *pool, uint64_t size_bytes)
{
    size_bytes = round_up(size_bytes ? size_bytes : 1, POOL_ALIGN_BYTES);
    struct block *block = search_bin(pool, size_bytes, QUICK_TRIES);
    if (!block && !(block = first_above(pool, bin_of(size_bytes))) &&
        !(block = search_bin(pool, size_bytes, SIZE_MAX)))
        return NULL;
    unfile(pool, block);
    struct block *rest = split(pool, block, size_bytes);
    if (rest)
        file(pool, rest);
    block->chunk->used_bytes += block->size_bytes;
    block->chunk->age = 0;
    pool->used_bytes += block->size_bytes;
    return block;
}

static void absorb_if_free(struct pool *pool, struct block *block, struct list *neighbour)
{
    struct block *other =
        list_item(&block->chunk->blocks, neighbour, offsetof(struct block, in_chunk));
    if (!other || !list_is_linked(&other->in_bin) ||
        (other->data + other->size_bytes != block->data &&
         block->data + block->size_bytes != other->data))
        return;
    unfile(pool, other);
    list_remove(&other->in_chunk);
    block->data = MIN(block->data, other->data);
    block->size_bytes += other->size_bytes;
    free(pool->spare);
    pool->spare = other;
}

static void merge_and_file(struct pool *pool, struct block *block)
{
    absorb_if_free(pool, block, block->in_chunk.previous);
    absorb_if_free(pool, block, block->in_chunk.next);
    file(pool, block);
}

void pool_give(struct pool *pool, struct block *block)
{
    block->chunk->used_bytes -= block->size_bytes;
    pool->used_bytes -= block->size_bytes;
    merge_and_file(pool, block);
}

bool pool_age(struct pool *pool)
{
    bool found = false;
    list_for_each(struct chunk, chunk, &pool->chunks, link) {
        chunk->age += chunk->used_bytes == 0;
        found |= chunk->used_bytes == 0;
    }
    return found;
}

void pool_remove_unused(struct pool *pool, unsigned age, struct list *removed)
{
    list_for_each(struct chunk, chunk, &pool->chunks, link) {
        if (chunk->used_bytes || chunk->age < age)
            continue;
        list_for_each(struct block, block, &chunk->blocks, in_chunk) {
            unfile(pool, block);
            pool->size_bytes -= block->size_bytes;
        }
        list_remove(&chunk->link);
        list_append(removed, &chunk->link);
    }
}

/* Takes bytes [first, end) out of a free block. False when there is no memory for that. */
static bool cut_out(struct pool *pool, struct block *block, uint64_t first, uint64_t end,
                    struct list *removed)
{
    const bool has_tail = end < block->size_bytes;
    unfile(pool, block);
    struct block *tail = split(pool, block, end);
    struct block *pages = has_tail && !tail ? NULL : first ? split(pool, block, first) : block;
    if (pages) {
        list_remove(&pages->in_chunk);
        list_append(removed, &pages->in_chunk);
        pool->size_bytes -= pages->size_bytes;
    }
    if (tail)
        file(pool, tail);
    if (pages != block)
        merge_and_file(pool, block);
    return pages != NULL;
}

/* The largest blocks go first. */
void pool_remove_pages(struct pool *pool, uint64_t page_bytes, uint64_t wanted_bytes,
                       struct list *removed)
{
    const uint64_t goal_bytes = pool->size_bytes - MIN(wanted_bytes, pool->size_bytes);
    for (int bin = POOL_BINS - 1; bin >= bin_of(page_bytes); bin--) {
        list_for_each(struct block, block, &pool->bins[bin], in_bin) {
            const uint64_t offset = (uint64_t)(block->data - block->chunk->data);
            const uint64_t first = round_up(offset, page_bytes);
            const uint64_t end = (offset + block->size_bytes) / page_bytes * page_bytes;
            if (pool->size_bytes <= goal_bytes ||
                (first < end && !cut_out(pool, block, first - offset, end - offset, removed)))
                return;
        }
    }
}
