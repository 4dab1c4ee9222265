#include "daemon/core/heap.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FIRST_SPARE_BYTES = 4 << 20,
    SEGMENT_BYTES = 32 << 20,
    PAGE_BYTES = 2 << 20,
    IDLE_SWEEPS = 20,
};

uint64_t heap_limit_bytes(const struct heap *heap)
{
    const struct settings *settings = &heap->core->settings;
    if (heap->kind == MEMORY_PINNED)
        return settings->host_bytes;
    const struct device *device = heap->device;
    const uint64_t capped = settings->device_bytes > device->workspace_bytes
                                ? settings->device_bytes - device->workspace_bytes
                                : 0;
    return capped < device->memory_bytes ? capped : device->memory_bytes;
}

static void run_resize(struct work *work)
{
    struct heap *heap = container_of(work, struct heap, work);
    const struct device_ops *ops = heap->device->ops;
    list_for_each(struct segment, segment, &heap->surplus, link) {
        ops->memory_destroy(heap->device, heap->kind, segment->data, segment->size_bytes);
        free(segment);
    }
    list_init(&heap->surplus);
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
        heap->device->ops->memory_destroy(heap->device, heap->kind, heap->grown, heap->grown_bytes);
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
    core_expect_sweep(heap->core);
    core_work_ended(heap->core);
}

static void resize(struct heap *heap, uint64_t needed_bytes, uint64_t wanted_bytes)
{
    heap->busy = true;
    heap->needed_bytes = needed_bytes;
    heap->grown_bytes = wanted_bytes;
    core_defer(heap->core, &heap->work, run_resize, finish_resize);
}

static bool shrink(struct heap *heap, unsigned age)
{
    pool_remove_unused(&heap->pool, age, &heap->surplus);
    if (list_is_empty(&heap->surplus))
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

enum status heap_init(struct heap *heap, struct core *core, struct device *device, enum memory kind,
                      uint64_t kept_bytes, struct error *error)
{
    *heap = (struct heap){.core = core, .device = device, .kind = kind};
    pool_init(&heap->pool);
    list_init(&heap->surplus);
    heap->needed_bytes = heap->grown_bytes = kept_bytes + FIRST_SPARE_BYTES;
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
    pool_remove_unused(&heap->pool, 0, &heap->surplus);
    heap->needed_bytes = 0;
    run_resize(&heap->work);
}

/* The pool has no block of this size: grow it, or shrink it to make that possible, or give up. */
static enum verdict make_room(struct heap *heap, uint64_t size_bytes, struct error *error)
{
    const uint64_t limit = heap_limit_bytes(heap), needed = round_up(size_bytes, POOL_ALIGN_BYTES);
    const uint64_t room = limit > heap->pool.size_bytes ? limit - heap->pool.size_bytes : 0;
    const bool could_fit = heap->pool.used_bytes - heap->passing_bytes + needed <= limit;
    if (could_fit && heap->busy)
        return VERDICT_WAIT;
    if (needed <= room && needed < heap->denied_bytes) {
        const uint64_t wanted =
            needed < SEGMENT_BYTES ? SEGMENT_BYTES : round_up(needed, PAGE_BYTES);
        resize(heap, needed, wanted <= room ? wanted : needed);
        return VERDICT_WAIT;
    }
    if (could_fit && shrink(heap, 0))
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

void allotment_release(struct allotment *allotment)
{
    struct heap *heap = allotment->heap;
    if (!heap)
        return;
    heap->passing_bytes -= allotment->charge.passing ? allotment->block->size_bytes : 0;
    pool_give(&heap->pool, allotment->block);
    charge_remove(&allotment->charge);
    core_expect_sweep(heap->core);
    *allotment = (struct allotment){0};
}

bool heap_sweep(struct heap *heap)
{
    const bool has_unused = pool_age(&heap->pool);
    if (!heap->busy)
        shrink(heap, IDLE_SWEEPS);
    return has_unused;
}
