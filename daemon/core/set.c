#include "daemon/core/set.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define XXH_STATIC_LINKING_ONLY /* For a state on the stack. */
#include <xxhash.h>

#include "daemon/core/replica.h"

/* Without this, tensors of no elements would take memory outside any quota. */
enum {
    BOOKKEEPING_BYTES = 1024
};

uint64_t set_charge_bytes(const struct checkpoint *content)
{
    return content->size_bytes + (content->count + 1) * BOOKKEEPING_BYTES;
}

void set_format_name(const struct set_name *name, char full_name[sizeof(struct set_name)])
{
    snprintf(full_name, sizeof *name, "%s/%s", name->tenant, name->set);
}

static void run_destroy(struct work *work)
{
    checkpoint_fini(&container_of(work, struct set, work)->content);
}

static void finish_destroy(struct work *work)
{
    struct set *set = container_of(work, struct set, work);
    core_work_ended(set->charge.tenant->core);
    free(set->replicas);
    free(set);
}

static void destroy(struct object *object)
{
    struct set *set = container_of(object, struct set, object);
    struct core *core = set->charge.tenant->core;
    for (size_t i = 0; i < set->content.count; i++)
        list_for_each(struct replica, replica, &set->replicas[i], in_set)
            replica_destroy(replica);
    charge_remove(&set->charge);
    core_defer(core, &set->work, run_destroy, finish_destroy);
}

struct set *set_create(struct tenant *tenant, const struct set_name *name, bool published,
                       struct checkpoint *content)
{
    struct set *set = malloc(sizeof *set);
    struct list *replicas = malloc((content->count + 1) * sizeof *replicas);
    if (!set || !replicas) {
        free(set);
        free(replicas);
        return NULL;
    }
    *set = (struct set){.object = {OBJECT_SET, 1, destroy},
                        .name = *name,
                        .published = published,
                        .content = *content,
                        .replicas = replicas,
                        .charge = {tenant, RESOURCE_SETS, false, set_charge_bytes(content)}};
    set_format_name(name, set->full_name);
    for (size_t i = 0; i < content->count; i++)
        list_init(&replicas[i]);
    charge_add(&set->charge);
    *content = (struct checkpoint){0};
    return set;
}

/* Clients keep versions across reconnections and releases, so what is hashed must not change: for
 * each tensor, in the order of the names, its name with the NUL, its type, rank and sides as 64-bit
 * little-endian numbers, and its bytes. */
void set_hash(struct set *set)
{
    XXH3_state_t state;
    XXH3_INITSTATE(&state);
    XXH3_128bits_reset(&state);
    for (size_t i = 0; i < set->content.count; i++) {
        const struct array *array = &set->content.arrays[i];
        const int64_t header[] = {array->shape.type, array->shape.rank};
        XXH3_128bits_update(&state, array->name, strlen(array->name) + 1);
        XXH3_128bits_update(&state, header, sizeof header);
        XXH3_128bits_update(&state, array->shape.sides, array->shape.rank * sizeof(int64_t));
        XXH3_128bits_update(&state, set->content.data + array->offset_bytes, array->size_bytes);
    }
    const XXH128_hash_t hash = XXH3_128bits_digest(&state);
    snprintf(set->version, sizeof set->version, "%016" PRIx64 "%016" PRIx64, hash.high64,
             hash.low64);
}
