#include "daemon/core/replica.h"

#include <stdlib.h>

#include "daemon/core/unit.h"

/* Each use searches its tensor's replicas, so they are kept few. And whoever may open a set chooses
 * its views, but its tenant is charged, so those in use are at most a few times the tensor. */
enum {
    MAX_TENSOR_REPLICAS = 1024,
    REPACK_FACTOR = 4,
    REPACK_SPARE_BYTES = 4096
};

static bool is_repack(const struct replica *replica)
{
    return replica->source.data != NULL;
}

static char *content_of(const struct set *set, const struct array *array)
{
    return (char *)set->content.data + array->offset_bytes;
}

/* Whether the device could read `view` in a copy of the whole tensor, which starts aligned. */
static bool is_readable(const char *content, const struct matrix *view,
                        const struct layout_rule *rule)
{
    struct matrix moved = *view;
    moved.data = (void *)(uintptr_t)((char *)view->data - content);
    return !rule || layout_adopt(rule, &moved);
}

static struct replica *find(struct list *replicas, const struct replica *wanted)
{
    size_t count = 0;
    list_for_each(struct replica, replica, replicas, in_set) {
        if (replica->unit == wanted->unit && replica->state != REPLICA_FAILED &&
            matrix_equals(&replica->source, &wanted->source) &&
            matrix_equals(&replica->layout, &wanted->layout))
            return replica;
        if (++count > MAX_TENSOR_REPLICAS && replica->users == 0)
            replica_destroy(replica);
    }
    return NULL;
}

static bool may_add_repack(struct list *replicas, const struct replica *wanted)
{
    uint64_t size_bytes = layout_bytes(&wanted->layout);
    size_t count = 0;
    list_for_each(struct replica, replica, replicas, in_set) {
        if (replica->unit == wanted->unit && replica->users && is_repack(replica)) {
            size_bytes += layout_bytes(&replica->layout);
            count++;
        }
    }
    return count < MAX_TENSOR_REPLICAS &&
           size_bytes <= REPACK_FACTOR * wanted->array->size_bytes + REPACK_SPARE_BYTES;
}

struct replica *replica_use(struct unit *unit, struct set *set, uint32_t member,
                            const struct matrix *view, const struct layout_rule *rule)
{
    struct replica wanted = {.unit = unit, .set = set, .array = &set->content.arrays[member]};
    if (!is_readable(content_of(set, wanted.array), view, rule)) {
        wanted.source = *view;
        wanted.layout = layout_repack(rule, view);
    }
    struct replica *replica = find(&set->replicas[member], &wanted);
    if (!replica && is_repack(&wanted) && !may_add_repack(&set->replicas[member], &wanted))
        return replica_use(unit, set, member, view, NULL);
    if (replica) {
        list_remove(&replica->in_unit);
    } else {
        if (!(replica = malloc(sizeof *replica)))
            return NULL;
        *replica = wanted;
        list_append(set->replicas[member].next, &replica->in_set);
    }
    list_append(&unit->replicas, &replica->in_unit);
    replica->users++;
    return replica;
}

void replica_unuse(struct replica *replica)
{
    if (--replica->users == 0 && replica->state != REPLICA_READY)
        replica_destroy(replica);
}

static void empty(struct replica *replica)
{
    replica->unit->stats.tensor_bytes -= replica->memory.charge.size_bytes;
    allotment_release(&replica->memory);
    replica->state = REPLICA_EMPTY;
    replica->written = false;
}

void replica_destroy(struct replica *replica)
{
    empty(replica);
    list_remove(&replica->in_set);
    list_remove(&replica->in_unit);
    free(replica);
}

/* A repack is made in host memory, so that the device never holds both forms. */
static void run_fill(struct work *work)
{
    struct replica *replica = container_of(work, struct replica, work);
    struct device *device = replica->unit->device;
    const uint64_t size_bytes = replica->memory.charge.size_bytes;
    const void *from = content_of(replica->set, replica->array);
    struct matrix repacked = replica->layout;
    if (is_repack(replica)) {
        if (!(from = repacked.data = calloc(1, size_bytes)))
            return;
        matrix_copy(&repacked, &replica->source);
    }
    replica->written = device->ops->write(device, replica->memory.data, from, size_bytes);
    free(repacked.data);
}

static void finish_fill(struct work *work)
{
    struct replica *replica = container_of(work, struct replica, work);
    struct set *set = replica->set;
    core_work_ended(replica->unit->core);
    replica->state = replica->written ? REPLICA_READY : REPLICA_FAILED;
    replica_unuse(replica);
    object_drop(&set->object);
}

enum verdict replica_prepare(struct replica *replica, struct error *error)
{
    if (replica->state == REPLICA_FAILED) {
        error_format(error, STATUS_NO_MEMORY, "set %s could not be copied to %s",
                     replica->set->full_name, replica->unit->device->name);
        return VERDICT_REFUSED;
    }
    if (replica->state != REPLICA_EMPTY)
        return replica->state == REPLICA_READY ? VERDICT_GRANTED : VERDICT_WAIT;

    const struct charge charge = {replica->set->charge.tenant, RESOURCE_DEVICE, false,
                                  is_repack(replica) ? layout_bytes(&replica->layout)
                                                     : replica->array->size_bytes};
    const enum verdict verdict =
        replica_displace(replica->unit, replica->wanted_by, &charge, &replica->memory, error);
    if (verdict != VERDICT_GRANTED)
        return verdict;
    replica->unit->stats.tensor_bytes += charge.size_bytes;
    replica->state = REPLICA_FILLING;
    replica->users++;
    object_hold(&replica->set->object);
    core_defer(replica->unit->core, &replica->work, run_fill, finish_fill);
    return VERDICT_WAIT;
}

struct matrix replica_view(const struct replica *replica, const struct matrix *view)
{
    struct matrix placed = is_repack(replica) ? replica->layout : *view;
    const ptrdiff_t offset =
        is_repack(replica) ? 0 : (char *)view->data - content_of(replica->set, replica->array);
    placed.data = (void *)((uintptr_t)replica->memory.data + (uintptr_t)offset);
    return placed;
}

/* What could be had from the replicas of one tenant, or of all. */
struct yield {
    struct replica *oldest; /* The least recently used of those that can go now. */
    uint64_t idle_bytes, busy_bytes;
};

static struct yield survey(struct unit *unit, const struct task *task, const struct tenant *owner)
{
    struct yield yield = {0};
    list_for_each(struct replica, replica, &unit->replicas, in_unit) {
        if (!replica->memory.data || (task && replica->wanted_by == task) ||
            (owner && replica->set->charge.tenant != owner))
            continue;
        const bool is_idle = replica->anchors == 0 && replica->state != REPLICA_FILLING;
        *(is_idle ? &yield.idle_bytes : &yield.busy_bytes) += replica->memory.charge.size_bytes;
        if (is_idle && !yield.oldest)
            yield.oldest = replica;
    }
    return yield;
}

enum verdict replica_displace(struct unit *unit, const struct task *task,
                              const struct charge *charge, struct allotment *allotment,
                              struct error *error)
{
    struct heap *heap = &unit->heaps[MEMORY_DEVICE];
    for (;;) {
        const uint64_t denied_bytes = heap->denied_bytes;
        const enum verdict verdict = heap_allot(heap, charge, allotment, error);
        if (verdict != VERDICT_REFUSED)
            return verdict;
        /* A request that could never fit must not cost anyone their replicas. */
        const bool own = error->status == STATUS_QUOTA;
        const struct yield yield = survey(unit, task, own ? charge->tenant : NULL);
        const uint64_t held = own ? charge->tenant->stats.used_bytes[RESOURCE_DEVICE] -
                                        charge->tenant->passing_bytes[RESOURCE_DEVICE]
                                  : heap->pool.used_bytes - heap->passing_bytes;
        const uint64_t limit =
            own ? charge->tenant->settings.quota_bytes[RESOURCE_DEVICE] : heap_limit_bytes(heap);
        const uint64_t needed = held - yield.idle_bytes + charge->size_bytes;
        if (!yield.oldest || needed > limit) {
            if (!yield.busy_bytes || needed - yield.busy_bytes > limit)
                return VERDICT_REFUSED;
            heap->denied_bytes = denied_bytes; /* Or it would ask the driver without end. */
            return VERDICT_REPLICA_BUSY;
        }
        if (yield.oldest->users)
            empty(yield.oldest);
        else
            replica_destroy(yield.oldest);
    }
}
