#include "daemon/core/memory/filling.h"

#include <stdlib.h>

#include "daemon/core/memory/conveyor.h"
#include "daemon/core/memory/eviction.h"
#include "daemon/core/memory/repack.h"

/* A run may want thousands of replicas, which must not all get ahead of others' work. */
enum {
    VOLUME_FILLS = 4
};

struct fill {
    struct error outcome; /* First, so that a replica that has failed can keep it. */
    struct work work;
    struct list in_volume;
    struct replica *replica;
    struct conveyor conveyor;
    uint64_t first, end; /* See `filled`. */
};

static void run_fill(struct work *work)
{
    struct fill *fill = container_of(work, struct fill, work);
    const struct replica *replica = fill->replica;
    if (replica->whole) {
        int64_t offset_bytes;
        const struct copy copy = repack_copy(replica, fill->first, fill->end, &offset_bytes);
        conveyor_repack(&fill->conveyor, &copy, offset_bytes, &fill->outcome);
    } else {
        conveyor_copy(&fill->conveyor, replica->memory.data + fill->first, fill->first,
                      fill->end - fill->first, &fill->outcome);
    }
    content_drop(fill->conveyor.content);
}

static void finish_fill(struct work *work);

static void start_waiting(struct volume *volume)
{
    struct fill *fill = list_first(&volume->fills, struct fill, in_volume);
    if (!fill || volume->fill_count == VOLUME_FILLS)
        return;
    list_remove(&fill->in_volume);
    volume->fill_count++;
    fill->conveyor.content = content_hold(volume->content);
    host_defer(fill->replica->vault->host, &fill->work, run_fill, finish_fill);
}

static void finish_fill(struct work *work)
{
    struct fill *fill = container_of(work, struct fill, work);
    struct replica *replica = fill->replica;
    struct volume *volume = replica->key.volume;
    if (fill->outcome.status) {
        replica_fail(replica, &fill->outcome);
    } else {
        replica_note_filled(replica, fill->end);
        free(fill);
    }
    replica_unuse(replica);
    volume->fill_count--;
    start_waiting(volume);
    volume_drop(volume);
}

static enum verdict start_fill(struct replica *replica, struct error *error)
{
    struct volume *volume = replica->key.volume;
    struct fill *fill = malloc(sizeof *fill);
    if (!fill) {
        error_format(error, STATUS_NO_MEMORY, "the daemon has no memory for another copy");
        return VERDICT_REFUSED;
    }
    *fill = (struct fill){.replica = replica,
                          .conveyor = {NULL, replica->key.member, replica->vault->device},
                          .first = replica->filled,
                          .end = replica->wanted};
    replica_set_state(replica, REPLICA_FILLING);
    replica->users++;
    volume->references++;
    list_append(&volume->fills, &fill->in_volume);
    start_waiting(volume);
    return VERDICT_WAIT;
}

static enum verdict allot(struct replica *replica, struct error *error)
{
    const struct charge charge = {replica->key.volume->owner, RESOURCE_DEVICE, false,
                                  replica->size_bytes};
    const enum verdict verdict =
        eviction_allot(replica->vault, replica->wanted_by, &charge, &replica->memory, error);
    if (verdict == VERDICT_GRANTED)
        replica->vault->tensor_bytes += charge.size_bytes;
    return verdict;
}

enum verdict filling_prepare(struct replica *replica, struct error *error)
{
    if (replica_is_ready(replica))
        return VERDICT_GRANTED;
    if (replica->state == REPLICA_FILLING)
        return VERDICT_WAIT;
    if (replica->state == REPLICA_FAILED) {
        error_format(error, replica->failure->status, "set %s could not be copied to %s: %s",
                     replica->key.volume->name, replica->vault->device->name,
                     replica->failure->message);
        return VERDICT_REFUSED;
    }
    const enum verdict verdict = replica->memory.data ? VERDICT_GRANTED : allot(replica, error);
    return verdict == VERDICT_GRANTED ? start_fill(replica, error) : verdict;
}
