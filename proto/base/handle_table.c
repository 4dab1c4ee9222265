/* A handle is its serial number times HANDLE_TABLE_SLOTS, plus its slot. */
#include "proto/base/handle_table.h"

#include <stdlib.h>

struct handle_table_slot {
    void *item;
    uint64_t handle; /* Without an item, the next free slot. */
};

static bool grow(struct handle_table *table)
{
    const uint32_t capacity = table->capacity ? 2 * table->capacity : 8;
    struct handle_table_slot *slots =
        capacity <= HANDLE_TABLE_SLOTS ? realloc(table->slots, capacity * sizeof *slots) : NULL;
    if (!slots)
        return false;
    for (uint32_t i = table->capacity; i < capacity; i++)
        slots[i] = (struct handle_table_slot){NULL, i + 1};
    slots[capacity - 1].handle = table->first_free;
    table->slots = slots;
    table->first_free = table->capacity;
    table->capacity = capacity;
    return true;
}

bool handle_table_reserve(struct handle_table *table, uint32_t count)
{
    while (table->capacity - table->count < count)
        if (!grow(table))
            return false;
    return true;
}

uint64_t handle_table_add(struct handle_table *table, void *item, uint64_t serial)
{
    if (!handle_table_reserve(table, 1))
        return 0;
    struct handle_table_slot *slot = &table->slots[table->first_free];
    const uint64_t handle = serial * HANDLE_TABLE_SLOTS + table->first_free;
    table->first_free = (uint32_t)slot->handle;
    table->count++;
    *slot = (struct handle_table_slot){item, handle};
    return handle;
}

void *handle_table_find(const struct handle_table *table, uint64_t handle)
{
    const uint32_t index = handle % HANDLE_TABLE_SLOTS;
    if (index >= table->capacity || table->slots[index].handle != handle)
        return NULL;
    return table->slots[index].item;
}

void *handle_table_remove(struct handle_table *table, uint64_t handle)
{
    void *item = handle_table_find(table, handle);
    if (!item)
        return NULL;
    const uint32_t index = handle % HANDLE_TABLE_SLOTS;
    table->slots[index] = (struct handle_table_slot){NULL, table->first_free};
    table->first_free = index;
    table->count--;
    return item;
}

void handle_table_fini(struct handle_table *table, void (*drop)(void *item))
{
    for (uint32_t i = 0; i < table->capacity; i++)
        if (table->slots[i].item)
            drop(table->slots[i].item);
    free(table->slots);
    *table = (struct handle_table){0};
}
