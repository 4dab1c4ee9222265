#include "daemon/core/sets/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/core/sets/set.h"

size_t catalog_seek(const struct catalog *catalog, const char *full_name)
{
    size_t low = 0, high = catalog->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(catalog->sets[middle]->full_name, full_name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct set *catalog_find(const struct catalog *catalog, const char *full_name)
{
    const size_t at = catalog_seek(catalog, full_name);
    if (at == catalog->count || strcmp(catalog->sets[at]->full_name, full_name) != 0)
        return NULL;
    return catalog->sets[at];
}

bool catalog_reserve(struct catalog *catalog, size_t count)
{
    if (catalog->count + count <= catalog->capacity)
        return true;
    const size_t capacity = 2 * (catalog->count + count);
    struct set **sets = realloc(catalog->sets, capacity * sizeof(struct set *));
    if (!sets)
        return false;
    catalog->sets = sets;
    catalog->capacity = capacity;
    return true;
}

void catalog_put(struct catalog *catalog, struct set *set)
{
    const size_t at = catalog_seek(catalog, set->full_name);
    struct set *old = catalog_find(catalog, set->full_name);
    if (!old)
        memmove(&catalog->sets[at + 1], &catalog->sets[at],
                (catalog->count++ - at) * sizeof(struct set *));
    catalog->sets[at] = set_hold(set);
    if (old)
        set_drop(old);
}

void catalog_remove(struct catalog *catalog, const char *full_name)
{
    const size_t at = catalog_seek(catalog, full_name);
    struct set *set = catalog->sets[at];
    memmove(&catalog->sets[at], &catalog->sets[at + 1],
            (--catalog->count - at) * sizeof(struct set *));
    set_drop(set);
}

void catalog_fini(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        set_drop(catalog->sets[i]);
    free(catalog->sets);
    *catalog = (struct catalog){0};
}
