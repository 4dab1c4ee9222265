#include "daemon/core/sets/change.h"

#include <string.h>

static void begin_next(struct sets *sets);

void change_init(struct change *change, const struct change_ops *ops, struct sets *sets,
                 const struct set_name *name)
{
    *change = (struct change){.ops = ops, .sets = sets, .name = *name};
    list_init(&change->link);
    set_format_name(name, change->full_name);
}

bool change_finds(struct change *change, const struct set *present)
{
    if (!present)
        error_format(&change->outcome, STATUS_NOT_FOUND, "there is no set %s", change->full_name);
    return present != NULL;
}

static void run_change(struct work *work)
{
    struct change *change = container_of(work, struct change, work);
    struct error error;
    if (change->ops->apply(change, &error))
        change->outcome = error;
}

/* Workers that each put the same weights end up sharing their replicas. The new bytes serve from
 * now on, since the old may be damaged or gone. */
static void install(struct catalog *catalog, struct set *set)
{
    struct set *present = catalog_find(catalog, set->full_name);
    if (!present || strcmp(present->version, set->version) != 0) {
        catalog_put(catalog, set);
        return;
    }
    set_swap_contents(present, set);
    present->published = set->published;
    present->origin = set->origin;
}

/* The tenant's place among the writers, or else a free one, or NULL. */
static const char **find_writer(struct sets *sets, const char *tenant)
{
    const char **vacant = NULL;
    for (const char **writer = sets->writers; writer < sets->writers + SETS_WRITERS; writer++) {
        if (!*writer)
            vacant = writer;
        else if (strcmp(*writer, tenant) == 0)
            return writer;
    }
    return vacant;
}

static void end(struct change *change)
{
    list_remove(&change->link);
    change->ops->end(change, catalog_find(&change->sets->catalog, change->full_name));
}

static void finish_change(struct work *work)
{
    struct change *change = container_of(work, struct change, work);
    struct sets *sets = change->sets;
    *find_writer(sets, change->name.tenant) = NULL;
    change->working = false;
    if (change->ops->settle)
        change->ops->settle(change);
    if (change->changed && change->set)
        install(&sets->catalog, change->set);
    else if (change->changed)
        catalog_remove(&sets->catalog, change->full_name);
    end(change);
    begin_next(sets);
}

static bool can_begin(struct change *change)
{
    struct catalog *catalog = &change->sets->catalog;
    if (catalog_reserve(catalog, SETS_WRITERS))
        return change->ops->begin(change, catalog_find(catalog, change->full_name));
    error_format(&change->outcome, STATUS_NO_MEMORY, "no memory for another set");
    return false;
}

static void try_begin(struct change *change)
{
    const char **writer = find_writer(change->sets, change->name.tenant);
    if (!writer || *writer)
        return;
    if (!can_begin(change)) {
        end(change);
        return;
    }
    *writer = change->name.tenant;
    change->working = true;
    host_defer(change->sets->ledger->host, &change->work, run_change, finish_change);
}

static void begin_next(struct sets *sets)
{
    list_for_each(struct change, change, &sets->changes, link)
        try_begin(change);
}

void change_submit(struct change *change)
{
    list_remove(&change->link);
    list_append(&change->sets->changes, &change->link);
    try_begin(change);
}
