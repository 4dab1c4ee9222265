#include "daemon/core/memory/replica.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static struct idle_replicas *owners_idle(const struct replica *replica)
{
    return &replica->key.volume->owner->idle[replica->vault->index];
}

static void unfile(struct replica *replica)
{
    if (list_is_linked(&replica->in_owner)) {
        replica->vault->idle.size_bytes -= replica->size_bytes;
        owners_idle(replica)->size_bytes -= replica->size_bytes;
    }
    list_remove(&replica->in_owner);
    list_remove(&replica->in_vault);
}

static void refile(struct replica *replica)
{
    struct vault *vault = replica->vault;
    unfile(replica);
    if (!replica->memory.data)
        return;
    if (replica->anchors || replica->state == REPLICA_FILLING) {
        list_append(&vault->busy, &replica->in_vault);
        return;
    }
    list_append(&vault->idle.list, &replica->in_vault);
    list_append(&owners_idle(replica)->list, &replica->in_owner);
    vault->idle.size_bytes += replica->size_bytes;
    owners_idle(replica)->size_bytes += replica->size_bytes;
}

void replica_set_state(struct replica *replica, int state)
{
    replica->state = state;
    refile(replica);
}

static void set_filled(struct replica *replica, uint64_t filled)
{
    if (!replica->whole && !replica->is_outgrown)
        replica->key.volume->ready_count += (filled > 0) - (replica->filled > 0);
    replica->filled = filled;
}

void replica_note_filled(struct replica *replica, uint64_t filled)
{
    const struct replica_view *view = &replica->key.repack;
    const uint64_t unit_bytes =
        replica->whole ? (uint64_t)(view->groups * view->cols) * element_size(view->type) : 1;
    replica->vault->stats.copied_bytes += (filled - replica->filled) * unit_bytes;
    set_filled(replica, filled);
    replica_set_state(replica, REPLICA_READY);
}

void replica_fail(struct replica *replica, struct error *cause)
{
    replica->failure = cause;
    replica_set_state(replica, REPLICA_FAILED);
}

void replica_anchor(struct replica *replica, const void *run)
{
    replica->wanted_by = run;
    if (replica->anchors++ == 0)
        refile(replica);
}

void replica_release_anchor(struct replica *replica)
{
    replica->wanted_by = NULL;
    if (--replica->anchors == 0)
        refile(replica);
}

static void empty(struct replica *replica)
{
    replica->vault->tensor_bytes -= replica->memory.charge.size_bytes;
    allotment_release(&replica->memory);
    set_filled(replica, 0);
    free(replica->failure);
    replica->failure = NULL;
    replica_set_state(replica, REPLICA_EMPTY);
}

void replica_destroy(struct replica *replica)
{
    struct replica *whole = replica->whole;
    empty(replica);
    hash_table_remove(&replica->vault->replicas, &replica->entry);
    list_remove(&replica->in_volume);
    list_remove(&replica->in_whole);
    free(replica);
    if (whole) {
        whole->repack_count--;
        replica_unuse(whole);
    }
}

void replica_unuse(struct replica *replica)
{
    if (--replica->users > 0)
        return;
    if (replica->whole)
        replica->whole->repack_bytes -= replica->size_bytes;
    if (replica->state != REPLICA_READY || replica->is_outgrown)
        replica_destroy(replica);
}

void replica_evict(struct replica *replica)
{
    replica->vault->stats.evictions++;
    if (replica->users)
        empty(replica);
    else
        replica_destroy(replica);
}

/* Repacks lie before the replicas that count them, which must not go with their last. */
bool replicas_destroy(struct volume *volume)
{
    int count = 0;
    list_for_each(struct replica, replica, &volume->replicas, in_volume) {
        if (count++ == REPLICAS_PER_TURN)
            return false;
        if (replica->whole)
            replica->whole->users++;
        replica_destroy(replica);
    }
    return true;
}

/* A whole member's key counts only as far as `member`. */
static size_t key_bytes(bool is_repack)
{
    return is_repack ? sizeof(struct replica_key) : offsetof(struct replica_key, repack);
}

static struct replica *find(struct vault *vault, const struct replica_key *key, bool is_repack)
{
    const uint64_t hash = XXH3_64bits(key, key_bytes(is_repack));
    for (struct hash_entry *at = NULL; (at = hash_table_find(&vault->replicas, hash, at));) {
        struct replica *replica = container_of(at, struct replica, entry);
        if ((replica->whole != NULL) == is_repack && replica->state != REPLICA_FAILED &&
            !replica->is_outgrown && memcmp(&replica->key, key, key_bytes(is_repack)) == 0)
            return replica;
    }
    return NULL;
}

struct replica *replica_create(struct vault *vault, const struct replica_key *key,
                               uint64_t size_bytes, struct replica *whole)
{
    struct replica *replica = malloc(sizeof *replica);
    if (!replica)
        return NULL;
    *replica =
        (struct replica){.key = *key, .vault = vault, .size_bytes = size_bytes, .whole = whole};
    list_init(&replica->in_vault);
    list_init(&replica->in_owner);
    list_init(&replica->in_whole);
    list_init(&replica->repacks);
    struct list *all = &key->volume->replicas;
    list_append(whole ? all->next : all, &replica->in_volume);
    hash_table_add(&vault->replicas, &replica->entry, XXH3_64bits(key, key_bytes(whole)));
    return replica;
}

/* Gives the device memory that it still holds for runs. */
static uint64_t outgrow(struct replica *replica)
{
    const uint64_t filled = replica->filled;
    if (replica->users == 0) {
        replica_destroy(replica);
        return 0;
    }
    set_filled(replica, 0);
    replica->is_outgrown = true;
    replica->filled = filled;
    return list_is_linked(&replica->in_owner) ? 0 : replica->memory.charge.size_bytes;
}

/* The spare room is half as much again, but at most half of what would be left for others. */
struct replica *replica_find(struct vault *vault, const struct replica_key *key, bool is_repack,
                             uint64_t *size_bytes)
{
    struct replica *replica = find(vault, key, is_repack);
    if (replica && replica->size_bytes >= *size_bytes)
        return replica;
    const uint64_t freed_bytes = replica ? outgrow(replica) : 0;
    if (!volume_has_grown(key->volume, key->member) || key->repack.rows)
        return NULL;
    const uint64_t room_bytes = vault_room_bytes(vault, key->volume->owner) + freed_bytes;
    *size_bytes += MIN(*size_bytes, room_bytes - MIN(room_bytes, *size_bytes)) / 2;
    return NULL;
}

struct replica *replica_keep(struct vault *vault, struct members *members, uint32_t member)
{
    const struct replica_key key = {.volume = members->volume, .member = member};
    const uint64_t wanted = members_bytes(members, member);
    uint64_t size_bytes = wanted;
    struct replica *replica = replica_find(vault, &key, false, &size_bytes);
    if (!replica && !(replica = replica_create(vault, &key, size_bytes, NULL)))
        return NULL;
    replica->wanted = MAX(replica->wanted, wanted);
    replica->users++;
    return replica;
}

struct replica *replica_count_use(struct replica *replica)
{
    if (replica && replica_is_ready(replica))
        replica->vault->stats.hits++;
    else if (replica)
        replica->vault->stats.misses++;
    return replica;
}

struct replica *replica_use(struct vault *vault, struct members *members, uint32_t member)
{
    return replica_count_use(replica_keep(vault, members, member));
}
