#include "daemon/core/memory/heap.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    FIRST_SPARE_BYTES = 4 << 20,
    CHUNK_BYTES = 32 << 20,
    CHUNK_STEP_BYTES = 2 << 20, /* A multiple of every device's page. */
    IDLE_SWEEPS = 20,
};

uint64_t heap_limit_bytes(const struct heap *heap)
{
    const struct settings *settings = &heap->ledger->host->settings;
    if (heap->kind == MEMORY_PINNED)
        return settings->host_bytes;
    const struct device *device = heap->device;
    const uint64_t capped =
        settings->device_bytes - MIN(settings->device_bytes, device->workspace_bytes);
    return MIN(capped, device->memory_bytes);
}

static void release_pages(const struct heap *heap, struct list *blocks)
{
    list_for_each(struct block, block, blocks, in_chunk) {
        if (heap->kind == MEMORY_DEVICE)
            heap->device->ops->memory_trim(heap->device, block->data, block->size_bytes);
        free(block);
    }
    list_init(blocks);
}

static void run_resize(struct work *work)
{
    struct heap *heap = container_of(work, struct heap, work);
    const struct device_ops *ops = heap->device->ops;
    release_pages(heap, &heap->surplus_pages);
    list_for_each(struct chunk, chunk, &heap->surplus_chunks, link) {
        release_pages(heap, &chunk->blocks);
        ops->memory_destroy(heap->device, heap->kind, chunk->data, chunk->size_bytes);
        free(chunk);
    }
    list_init(&heap->surplus_chunks);
    if (heap->needed_bytes == 0)
        return;
    heap->grown = ops->memory_create(heap->device, heap->kind, heap->grown_bytes);
    if (!heap->grown && heap->grown_bytes > heap->needed_bytes) {
        heap->grown_bytes = heap->needed_bytes;
        heap->grown = ops->memory_create(heap->device, heap->kind, heap->grown_bytes);
    }
}

static void adopt_grown(struct heap *heap)
{
    if (heap->grown && !pool_add(&heap->pool, heap->grown, heap->grown_bytes)) {
        device_free_memory(heap->device, heap->kind, heap->grown, heap->grown_bytes);
        heap->grown = NULL;
    }
    heap->allocations += heap->needed_bytes > 0;
    heap->denied_bytes = heap->needed_bytes && !heap->grown ? heap->needed_bytes : UNLIMITED;
    heap->grown = NULL;
}

static void finish_resize(struct work *work)
{
    struct heap *heap = container_of(work, struct heap, work);
    adopt_grown(heap);
    heap->busy = false;
    host_expect_sweep(work->host);
}

static void resize(struct heap *heap, uint64_t needed_bytes, uint64_t wanted_bytes)
{
    heap->busy = true;
    heap->needed_bytes = needed_bytes;
    heap->grown_bytes = heap->wanted_bytes = wanted_bytes;
    host_defer(heap->ledger->host, &heap->work, run_resize, finish_resize);
}

/* Gives back the chunks that have been unused for `age`; or if there are none, free pages for
 * `pages_bytes`. False when there is neither. */
static bool shrink(struct heap *heap, unsigned age, uint64_t pages_bytes)
{
    pool_remove_unused(&heap->pool, age, &heap->surplus_chunks);
    if (list_is_empty(&heap->surplus_chunks) && pages_bytes && heap->kind == MEMORY_DEVICE)
        pool_remove_pages(&heap->pool, heap->device->page_bytes, pages_bytes, &heap->surplus_pages);
    if (list_is_empty(&heap->surplus_chunks) && list_is_empty(&heap->surplus_pages))
        return false;
    resize(heap, 0, 0);
    return true;
}

static enum status no_room(const struct heap *heap, uint64_t size_bytes, struct error *error)
{
    return failure(error, STATUS_NO_MEMORY,
                   "%s has no room for %" PRIu64 " bytes of %s memory: %" PRIu64
                   " are in use, and the limit is %" PRIu64,
                   heap->device->name, size_bytes,
                   heap->kind == MEMORY_DEVICE ? "device" : "pinned", heap->pool.used_bytes,
                   heap_limit_bytes(heap));
}

enum status heap_init(struct heap *heap, struct ledger *ledger, struct device *device,
                      enum memory kind, uint64_t kept_bytes, struct error *error)
{
    *heap = (struct heap){.ledger = ledger, .device = device, .kind = kind};
    pool_init(&heap->pool);
    list_init(&heap->in_host);
    list_init(&heap->surplus_chunks);
    list_init(&heap->surplus_pages);
    if (kind == MEMORY_PINNED || device->is_host)
        list_append(&ledger->host_heaps, &heap->in_host);
    heap->needed_bytes = round_up(kept_bytes, CHUNK_STEP_BYTES) + FIRST_SPARE_BYTES;
    heap->grown_bytes = heap->needed_bytes;
    if (heap->needed_bytes <= heap_limit_bytes(heap))
        run_resize(&heap->work);
    adopt_grown(heap);
    heap->kept = pool_take(&heap->pool, kept_bytes);
    return heap->kept ? STATUS_OK : no_room(heap, heap->needed_bytes, error);
}

void heap_fini(struct heap *heap)
{
    if (!heap->kept)
        return;
    pool_give(&heap->pool, heap->kept);
    pool_remove_unused(&heap->pool, 0, &heap->surplus_chunks);
    heap->needed_bytes = 0;
    run_resize(&heap->work);
    pool_fini(&heap->pool);
}

/* Heaps, regions and sets each have limits, but together they must also fit in the host's memory.
 * When there is room for `size_bytes`, this lowers `*room_bytes` to all that there is. */
static enum verdict make_host_room(struct ledger *ledger, uint64_t size_bytes, uint64_t *room_bytes,
                                   struct error *error)
{
    const struct settings *settings = &ledger->host->settings;
    const uint64_t limit = MAX(settings->footprint_bytes, settings->host_bytes);
    uint64_t held = ledger->mapped_bytes, used = held, passing = ledger->host_passing_bytes;
    list_for_each(struct heap, heap, &ledger->host_heaps, in_host) {
        held += heap->pool.size_bytes + (heap->busy ? heap->wanted_bytes : 0);
        used += heap->pool.used_bytes;
        passing += heap->kind == MEMORY_DEVICE ? heap->passing_bytes : 0;
    }
    if (held + size_bytes <= limit) {
        *room_bytes = MIN(*room_bytes, limit - held);
        return VERDICT_GRANTED;
    }
    const bool could_fit = used + size_bytes <= limit + passing;
    list_for_each(struct heap, heap, &ledger->host_heaps, in_host)
        if (could_fit && (heap->busy || shrink(heap, 0, held + size_bytes - limit)))
            return VERDICT_WAIT;
    if (could_fit && passing > 0)
        return VERDICT_MEMORY_BUSY;
    error_format(error, STATUS_NO_MEMORY,
                 "%" PRIu64 " bytes of host memory are needed and %" PRIu64
                 " are held, but the daemon has room for %" PRIu64,
                 size_bytes, held, limit);
    return VERDICT_REFUSED;
}

enum verdict heaps_check_mapping(const struct charge *charge, struct error *error)
{
    const enum verdict verdict = charge_check(charge, error);
    if (verdict != VERDICT_GRANTED)
        return verdict;
    return make_host_room(charge->tenant->ledger, charge->size_bytes, &(uint64_t){0}, error);
}

static enum verdict grow(struct heap *heap, uint64_t needed_bytes, uint64_t room_bytes,
                         struct error *error)
{
    if (list_is_linked(&heap->in_host)) {
        const enum verdict verdict = make_host_room(heap->ledger, needed_bytes, &room_bytes, error);
        if (verdict != VERDICT_GRANTED)
            return verdict;
    }
    const uint64_t wanted_bytes = MAX(round_up(needed_bytes, CHUNK_STEP_BYTES), CHUNK_BYTES);
    resize(heap, needed_bytes, wanted_bytes <= room_bytes ? wanted_bytes : needed_bytes);
    return VERDICT_WAIT;
}

/* The pool has no block of this size: grow it, or shrink it to make that possible, or give up. */
static enum verdict make_room(struct heap *heap, uint64_t size_bytes, struct error *error)
{
    const uint64_t limit = heap_limit_bytes(heap);
    const uint64_t room = limit - MIN(limit, heap->pool.size_bytes);
    const uint64_t needed = round_up(
        size_bytes, heap->kind == MEMORY_DEVICE ? heap->device->page_bytes : POOL_ALIGN_BYTES);
    const bool could_fit = heap->pool.used_bytes - heap->passing_bytes + size_bytes <= limit;
    if (could_fit && heap->busy)
        return VERDICT_WAIT;
    if (needed <= room && needed < heap->denied_bytes)
        return grow(heap, needed, room, error);
    if (could_fit && shrink(heap, 0, needed))
        return VERDICT_WAIT;
    if (could_fit && heap->passing_bytes > 0)
        return VERDICT_MEMORY_BUSY;
    heap->denied_bytes = UNLIMITED; /* The next request asks the driver afresh. */
    no_room(heap, size_bytes, error);
    return VERDICT_REFUSED;
}

enum verdict heap_allot(struct heap *heap, const struct charge *charge, struct allotment *allotment,
                        struct error *error)
{
    const enum verdict verdict = charge_check(charge, error);
    if (verdict != VERDICT_GRANTED)
        return verdict;
    struct block *block = pool_take(&heap->pool, charge->size_bytes);
    if (!block)
        return make_room(heap, charge->size_bytes ? charge->size_bytes : 1, error);
    *allotment = (struct allotment){block->data, heap, block, *charge};
    heap->passing_bytes += charge->passing ? block->size_bytes : 0;
    charge_add(charge);
    return VERDICT_GRANTED;
}

enum verdict heap_allot_beside(struct heap *heap, const struct charge *charge,
                               const struct allotment *held, struct allotment *allotment,
                               struct error *error)
{
    if (!held->heap)
        return heap_allot(heap, charge, allotment, error);
    held->heap->passing_bytes -= held->block->size_bytes;
    const enum verdict verdict = heap_allot(heap, charge, allotment, error);
    held->heap->passing_bytes += held->block->size_bytes;
    return verdict;
}

void allotment_release(struct allotment *allotment)
{
    struct heap *heap = allotment->heap;
    if (!heap)
        return;
    heap->passing_bytes -= allotment->charge.passing ? allotment->block->size_bytes : 0;
    pool_give(&heap->pool, allotment->block);
    charge_remove(&allotment->charge);
    host_expect_sweep(heap->ledger->host);
    *allotment = (struct allotment){0};
}

bool heap_sweep(struct heap *heap)
{
    const bool has_unused = pool_age(&heap->pool);
    if (!heap->busy)
        shrink(heap, IDLE_SWEEPS, 0);
    return has_unused;
}
