#include "proto/base/hash_table.h"

#include <stdlib.h>

enum {
    FIRST_BUCKETS = 256
};

bool hash_table_init(struct hash_table *table)
{
    *table = (struct hash_table){calloc(FIRST_BUCKETS, sizeof(void *)), FIRST_BUCKETS, 0};
    return table->buckets != NULL;
}

void hash_table_fini(struct hash_table *table)
{
    free(table->buckets);
}

static struct hash_entry **bucket_of(const struct hash_table *table, const struct hash_entry *entry)
{
    return &table->buckets[entry->hash & (table->bucket_count - 1)];
}

static void link_entry(struct hash_table *table, struct hash_entry *entry)
{
    entry->next = *bucket_of(table, entry);
    *bucket_of(table, entry) = entry;
}

/* Without memory for that, the chains just get longer. */
static void grow(struct hash_table *table)
{
    const size_t bucket_count = 2 * table->bucket_count;
    struct hash_table grown = {calloc(bucket_count, sizeof(void *)), bucket_count, table->count};
    if (!grown.buckets)
        return;
    for (size_t i = 0; i < table->bucket_count; i++) {
        for (struct hash_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(&grown, entry);
        }
    }
    free(table->buckets);
    *table = grown;
}

void hash_table_add(struct hash_table *table, struct hash_entry *entry, uint64_t hash)
{
    if (table->count >= table->bucket_count)
        grow(table);
    entry->hash = hash;
    link_entry(table, entry);
    table->count++;
}

void hash_table_remove(struct hash_table *table, struct hash_entry *entry)
{
    struct hash_entry **link = bucket_of(table, entry);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    table->count--;
}
