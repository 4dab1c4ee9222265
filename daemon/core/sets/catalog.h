/* The present version of each set, in the order of their full names. */
#ifndef DAEMON_CORE_CATALOG_H
#define DAEMON_CORE_CATALOG_H

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. */
struct catalog {
    struct set **sets;
    size_t count, capacity;
};

/* The index of the first set whose name is not before `full_name`. */
size_t catalog_seek(const struct catalog *catalog, const char *full_name);
struct set *catalog_find(const struct catalog *catalog, const char *full_name);

/* Makes room for a few more sets, so that catalog_put cannot fail. */
bool catalog_reserve(struct catalog *catalog, size_t count);

/* Holds the set, in place of any other of its name. */
void catalog_put(struct catalog *catalog, struct set *set);

/* The name must be there. */
void catalog_remove(struct catalog *catalog, const char *full_name);

void catalog_fini(struct catalog *catalog);

#endif
