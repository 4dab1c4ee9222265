#include "daemon/core/plan/cache.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/core/plan/builtin.h"

static const struct {
    enum status (*draft)(struct plan *plan, struct error *error);
    uint32_t most_operations;
} builtins[PLAN_KIND_COUNT] = {
    [PLAN_PRODUCT] = {product_draft, 2}, [PLAN_MLP] = {layer_draft, 4},
    [PLAN_MOE] = {layer_draft, 9},       [PLAN_TAKE] = {take_draft, 2},
    [PLAN_TOPK] = {topk_draft, 1},       [PLAN_COPY] = {copy_draft, 0},
    [PLAN_FILL] = {fill_draft, 0},
};

bool plan_cache_init(struct plan_cache *cache, const struct device *device)
{
    *cache = (struct plan_cache){.device = device};
    list_init(&cache->plans);
    return hash_table_init(&cache->table);
}

void plan_drop(struct plan *plan)
{
    if (--plan->references == 0)
        free(plan);
}

static void shrink(struct plan_cache *cache, size_t most_bytes)
{
    list_for_each(struct plan, plan, &cache->plans, in_cache) {
        if (cache->size_bytes <= most_bytes)
            return;
        cache->size_bytes -= plan->size_bytes;
        hash_table_remove(&cache->table, &plan->entry);
        list_remove(&plan->in_cache);
        plan_drop(plan);
    }
}

void plan_cache_fini(struct plan_cache *cache)
{
    shrink(cache, 0);
    hash_table_fini(&cache->table);
    scratchpad_fini(&cache->outline);
}

static struct plan *find(const struct plan_cache *cache, const struct outline *outline,
                         uint64_t hash)
{
    for (struct hash_entry *at = NULL; (at = hash_table_find(&cache->table, hash, at));) {
        struct plan *plan = container_of(at, struct plan, entry);
        if (plan->outline->form_count == outline->form_count &&
            memcmp(plan->outline, outline, outline_bytes(outline->form_count)) == 0)
            return plan;
    }
    return NULL;
}

static struct plan *add(struct plan_cache *cache, const struct outline *outline, uint64_t hash,
                        struct error *error)
{
    const enum plan_kind kind = outline->terms.kind;
    struct plan *plan = draft_create(cache->device, outline, builtins[kind].most_operations);
    if (!plan)
        error_format(error, STATUS_NO_MEMORY, "the daemon has no memory for a plan");
    if (!plan || builtins[kind].draft(plan, error)) {
        free(plan);
        return NULL;
    }
    plan->references = 1;
    list_init(&plan->in_cache);
    hash_table_add(&cache->table, &plan->entry, hash);
    cache->size_bytes += plan->size_bytes;
    return plan;
}

enum status plan_cache_get(struct plan_cache *cache, const struct outline *outline,
                           struct plan **found, struct error *error)
{
    const uint64_t hash = XXH3_64bits(outline, outline_bytes(outline->form_count));
    struct plan *plan = find(cache, outline, hash);
    if (!plan && !(plan = add(cache, outline, hash, error)))
        return error->status;
    list_remove(&plan->in_cache);
    list_append(&cache->plans, &plan->in_cache);
    plan->references++;
    *found = plan;
    shrink(cache, PLAN_CACHE_BYTES);
    return STATUS_OK;
}
