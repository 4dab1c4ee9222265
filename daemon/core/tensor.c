#include "daemon/core/tensor.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/core/replica.h"
#include "daemon/core/unit.h"

static void destroy(struct object *object)
{
    struct tensor *tensor = container_of(object, struct tensor, object);
    if (tensor->memory.data)
        tensor->unit->stats.tensor_bytes -= tensor->size_bytes;
    allotment_release(&tensor->memory);
    damage_fini(&tensor->damage);
    free(tensor);
}

struct tensor *tensor_create(struct unit *unit, uint64_t size_bytes)
{
    struct tensor *tensor = malloc(sizeof *tensor);
    if (!tensor)
        return NULL;
    *tensor = (struct tensor){
        .object = {OBJECT_TENSOR, 1, destroy}, .unit = unit, .size_bytes = size_bytes};
    list_init(&tensor->accesses);
    return tensor;
}

enum verdict tensor_allot(struct tensor *tensor, struct tenant *tenant, struct error *error)
{
    /* The smallest takes a whole block, and must not have it outside the quota. */
    const struct charge charge = {tenant, RESOURCE_DEVICE, false,
                                  MAX(tensor->size_bytes, POOL_ALIGN_BYTES)};
    const enum verdict verdict =
        replica_displace(tensor->unit, NULL, &charge, &tensor->memory, error);
    if (verdict == VERDICT_GRANTED)
        tensor->unit->stats.tensor_bytes += tensor->size_bytes;
    return verdict;
}

bool tensor_enter(struct tensor *tensor, struct access *access, struct task *task, bool writes)
{
    const bool is_alone = list_is_empty(&tensor->accesses);
    const struct access *last = container_of(tensor->accesses.previous, struct access, link);
    if (!is_alone && last->task == task)
        return true;
    access->task = task;
    access->writes = writes;
    access->granted = is_alone || (!writes && !last->writes && last->granted);
    list_append(&tensor->accesses, &access->link);
    return access->granted;
}

void tensor_leave(struct tensor *tensor, struct access *access, void (*grant)(struct task *task))
{
    list_remove(&access->link);
    access->task = NULL;
    list_for_each(struct access, next, &tensor->accesses, link) {
        const bool is_first = next->link.previous == &tensor->accesses;
        /* After a read, only a write that is now first can go ahead. */
        if (next->writes ? !is_first : !access->writes)
            return;
        if (!next->granted) {
            next->granted = true;
            grant(next->task);
        }
        if (next->writes)
            return;
    }
}

bool tensor_is_damaged(const struct tensor *tensor)
{
    return !damage_is_empty(&tensor->damage);
}

static struct extent extent_in(const struct tensor *tensor, const struct matrix *view)
{
    if (!view->data)
        return (struct extent){0, (int64_t)tensor->size_bytes};
    const int64_t offset = (char *)view->data - tensor->memory.data;
    const struct extent extent = matrix_extent(view);
    return (struct extent){offset + extent.first, offset + extent.end};
}

void tensor_note_write(struct tensor *tensor, const struct matrix *view, bool failed)
{
    if (!failed && !tensor_is_damaged(tensor))
        return;
    const struct patch write = {*view, extent_in(tensor, view)};
    if (failed)
        damage_add(&tensor->damage, &write);
    else
        damage_mend(&tensor->damage, &write);
}
