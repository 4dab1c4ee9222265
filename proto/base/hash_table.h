/* Finds items by a hash. An item holds its own entry, so adding one cannot fail. */
#ifndef PROTO_BASE_HASH_TABLE_H
#define PROTO_BASE_HASH_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_entry {
    struct hash_entry *next;
    uint64_t hash;
};

struct hash_table {
    struct hash_entry **buckets;
    size_t bucket_count, count;
};

/* False when there is no memory. */
bool hash_table_init(struct hash_table *table);
void hash_table_fini(struct hash_table *table);

void hash_table_add(struct hash_table *table, struct hash_entry *entry, uint64_t hash);
void hash_table_remove(struct hash_table *table, struct hash_entry *entry);

/* The first entry with this hash, or the next after `last`; or NULL. */
static inline struct hash_entry *hash_table_find(const struct hash_table *table, uint64_t hash,
                                                 const struct hash_entry *last)
{
    struct hash_entry *entry = last ? last->next : table->buckets[hash & (table->bucket_count - 1)];
    while (entry && entry->hash != hash)
        entry = entry->next;
    return entry;
}

#endif
