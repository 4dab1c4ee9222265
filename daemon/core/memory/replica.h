/* A set's tensor on one device: all of it, or one view repacked into a layout that the device can
 * read. It is made on first use, charged to the set's tenant, and dropped when memory is short and
 * no run has anchored it. A run anchors it only when next in line, so sets that do not fit together
 * take turns.
 *
 * A volume's editions share it, and each reads as much as it has. A tensor that has been appended
 * to gets spare room, into which only the new rows are copied. When that runs out, a larger replica
 * takes over, and the old one goes with its last user. */
#ifndef DAEMON_CORE_MEMORY_REPLICA_H
#define DAEMON_CORE_MEMORY_REPLICA_H

#include "daemon/core/memory/vault.h"
#include "daemon/core/memory/volume.h"

/* How many are dropped before the loop serves its clients again. */
enum {
    REPLICAS_PER_TURN = 512
};

/* What tells one replica from another. It has no padding. */
struct replica_key {
    struct volume *volume;
    uint64_t member;

    /* For a repack, and otherwise zero: the view that it is made from, and its layout, both
     * turned so that the layout is in rows. One that can take more rows has 0 for them. */
    struct replica_view {
        int64_t offset_bytes, type, groups, rows, cols;
        int64_t from_strides[3], to_strides[3];
    } repack;
};

struct replica {
    struct hash_entry entry;
    struct replica_key key;
    struct vault *vault;
    struct list in_volume;
    struct list in_vault, in_owner; /* See vault.h and tenant.h. */

    struct allotment memory;
    uint64_t size_bytes;     /* With its spare room. */
    uint64_t filled, wanted; /* Bytes of a whole tensor, or rows of a repack. */
    bool is_outgrown;
    size_t users; /* Runs that name it, its repacks, and the worker that fills it. */
    size_t anchors;
    const void *wanted_by; /* The run that last anchored it, or NULL. */
    enum {
        REPLICA_EMPTY,
        REPLICA_FILLING,
        REPLICA_READY,
        REPLICA_FAILED
    } state;
    struct error *failure;

    /* A repack is counted by the replica of its whole tensor, which need not have memory. */
    struct replica *whole;
    struct list in_whole, repacks; /* Least recently used first. */
    size_t repack_count;
    uint64_t repack_bytes; /* Of those in use. */
};

static inline bool replica_is_ready(const struct replica *replica)
{
    return replica->state == REPLICA_READY && replica->filled == replica->wanted;
}

/* Finds or adds the replica of a whole member. NULL when there is no memory. The caller holds the
 * set for as long as it uses a replica. */
struct replica *replica_use(struct vault *vault, struct members *members, uint32_t member);

/* The same, but not counted as a hit or a miss. */
struct replica *replica_keep(struct vault *vault, struct members *members, uint32_t member);

void replica_unuse(struct replica *replica);

void replica_anchor(struct replica *replica, const void *run);
void replica_release_anchor(struct replica *replica);

/* Also puts it in the list that it now belongs in. */
void replica_set_state(struct replica *replica, int state);

/* How a fill ends. The second takes over `cause`, which is from malloc. */
void replica_note_filled(struct replica *replica, uint64_t filled);
void replica_fail(struct replica *replica, struct error *cause);

/* Takes the memory of an idle one. */
void replica_evict(struct replica *replica);

/* For a volume that no one holds any more. Call it on later turns until it gives true; those that
 * are left meanwhile can be evicted as usual. */
bool replicas_destroy(struct volume *volume);

/* The steps of replica_use, for repacks too. The first gives NULL when no replica has room for
 * `size_bytes`, and then makes that the size for a new one. */
struct replica *replica_find(struct vault *vault, const struct replica_key *key, bool is_repack,
                             uint64_t *size_bytes);
struct replica *replica_create(struct vault *vault, const struct replica_key *key,
                               uint64_t size_bytes, struct replica *whole);
struct replica *replica_count_use(struct replica *replica);

/* For one that has no users. */
void replica_destroy(struct replica *replica);

#endif
