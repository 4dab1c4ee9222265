/* All the memory that the core has of one device: its heaps, and the replicas in them. */
#ifndef DAEMON_CORE_MEMORY_VAULT_H
#define DAEMON_CORE_MEMORY_VAULT_H

#include "daemon/core/memory/heap.h"
#include "proto/base/hash_table.h"

struct vault {
    struct host *host;
    struct device *device;
    size_t index; /* Of the device. */
    struct heap heaps[MEMORY_COUNT];
    uint64_t tensor_bytes; /* Anonymous tensors and replicas. */

    struct hash_table replicas;
    struct idle_replicas idle;
    struct list busy; /* The other replicas that have memory. */
    struct replica_stats stats;
};

/* Blocks. `kept_bytes` of device memory are the caller's for good, at vault_kept. vault_fini is
 * needed even after a failure. */
enum status vault_init(struct vault *vault, struct ledger *ledger, struct device *device,
                       size_t index, uint64_t kept_bytes, struct error *error);
void vault_fini(struct vault *vault);

static inline char *vault_kept(const struct vault *vault)
{
    return vault->heaps[MEMORY_DEVICE].kept->data;
}

/* The device memory that a tenant could have now, if all idle replicas were dropped. */
uint64_t vault_room_bytes(const struct vault *vault, const struct tenant *tenant);

/* As heap_sweep. */
bool vault_sweep(struct vault *vault);

/* Fills in the figures on memory. */
void vault_count(const struct vault *vault, struct device_stats *stats);

#endif
