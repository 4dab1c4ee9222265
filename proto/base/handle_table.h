/* Numbers that stand for things. A handle is never 0 and never comes back, so one that has been
 * removed, or is another table's, finds nothing. */
#ifndef PROTO_HANDLE_TABLE_H
#define PROTO_HANDLE_TABLE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    HANDLE_TABLE_SLOTS = 1 << 20
};

/* Start it zeroed. */
struct handle_table {
    struct handle_table_slot *slots;
    uint32_t capacity, count, first_free;
};

/* Gives the handle of `item`, which is not NULL; or 0 without memory or a free slot. `serial` is
 * above 0, and new among all the tables whose handles could be mistaken for each other. */
uint64_t handle_table_add(struct handle_table *table, void *item, uint64_t serial);

/* Makes room for `count` more, so that adding them cannot fail. */
bool handle_table_reserve(struct handle_table *table, uint32_t count);

/* Both give the item, or NULL for a handle that is not in the table. */
void *handle_table_find(const struct handle_table *table, uint64_t handle);
void *handle_table_remove(struct handle_table *table, uint64_t handle);

/* Passes each item that is left to `drop`, and leaves the table empty. */
void handle_table_fini(struct handle_table *table, void (*drop)(void *item));

#endif
