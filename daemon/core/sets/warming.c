#include "daemon/core/sets/warming.h"

#include <inttypes.h>

#include "daemon/core/memory/filling.h"
#include "daemon/core/session/intake.h"
#include "daemon/core/sets/lookup.h"

enum {
    FILLS = 3, /* At once. That leaves one of the volume's to the runs that wait for theirs. */
    STEPS_PER_TURN = 256
};

struct warming {
    struct job job;
    struct sets *sets;
    struct set *set;
    size_t next, taken_count; /* Among each member on each device; and those that are not empty. */
    struct replica *window[FILLS];
};

static bool has_more(const struct warming *warming)
{
    return warming->next <
           members_index(&warming->set->members)->count * warming->sets->vault_count;
}

/* Leaves `slot` empty for a member with no bytes. */
static enum status take_next(struct warming *warming, struct replica **slot, struct error *error)
{
    struct members *members = &warming->set->members;
    struct vault *vault = warming->sets->vaults[warming->next % warming->sets->vault_count];
    const size_t member = warming->next++ / warming->sets->vault_count;
    if (members_bytes(members, member) == 0)
        return STATUS_OK;
    if (!(*slot = replica_keep(vault, members, (uint32_t)member)))
        return failure(error, STATUS_NO_MEMORY, "the daemon has no memory for another copy");
    warming->taken_count++;
    /* One that is there already becomes the last to be dropped. */
    replica_set_state(*slot, (int)(*slot)->state);
    return STATUS_OK;
}

/* VERDICT_GRANTED when the slot is free for the next. */
static enum verdict advance(struct warming *warming, struct replica **slot, struct error *error)
{
    if (!*slot && has_more(warming) && take_next(warming, slot, error))
        return VERDICT_REFUSED;
    const enum verdict verdict = *slot ? filling_prepare(*slot, error) : VERDICT_GRANTED;
    if (*slot && verdict == VERDICT_GRANTED) {
        replica_unuse(*slot);
        *slot = NULL;
    }
    return verdict;
}

static enum verdict refuse_for_room(const struct warming *warming, struct error *error)
{
    error_format(error, STATUS_NO_MEMORY,
                 "set %s, of %" PRIu64 " bytes, does not fit on the devices beside what is in use",
                 warming->set->full_name, warming->set->size_bytes);
    return VERDICT_REFUSED;
}

static enum verdict admit(struct job *job, struct error *error)
{
    struct warming *warming = container_of(job, struct warming, job);
    size_t steps = 0, waiting_count = 0;
    for (struct replica **slot = warming->window; slot < warming->window + FILLS; slot++) {
        enum verdict verdict;
        do
            verdict = advance(warming, slot, error);
        while (verdict == VERDICT_GRANTED && has_more(warming) && ++steps < STEPS_PER_TURN);
        if (verdict == VERDICT_REFUSED)
            return verdict;
        if (verdict == VERDICT_REPLICA_BUSY)
            return refuse_for_room(warming, error);
        waiting_count += verdict != VERDICT_GRANTED;
    }
    job->session->host->put_off |= steps >= STEPS_PER_TURN;
    if (waiting_count || has_more(warming))
        return VERDICT_WAIT;
    /* Its last tensors may have pushed out its first. */
    return warming->set->members.volume->ready_count < warming->taken_count
               ? refuse_for_room(warming, error)
               : VERDICT_GRANTED;
}

static void end(struct job *job)
{
    struct warming *warming = container_of(job, struct warming, job);
    for (int i = 0; i < FILLS; i++)
        if (warming->window[i])
            replica_unuse(warming->window[i]);
    set_drop(warming->set);
    job_end(job);
}

/* A set that could never fit must not cost anyone their replicas. */
static enum status check_size(const struct sets *sets, const struct set *set, struct error *error)
{
    const uint64_t size_bytes = set->size_bytes;
    const uint64_t quota_bytes = set_owner(set)->settings.quota_bytes[RESOURCE_DEVICE];
    const uint64_t limit_bytes = heap_limit_bytes(&sets->vaults[0]->heaps[MEMORY_DEVICE]);
    if (size_bytes * sets->vault_count > quota_bytes)
        return failure(error, STATUS_QUOTA,
                       "the copies of set %s need %" PRIu64
                       " bytes, but its tenant's quota on device memory is %" PRIu64,
                       set->full_name, size_bytes * sets->vault_count, quota_bytes);
    if (size_bytes > limit_bytes)
        return failure(error, STATUS_NO_MEMORY,
                       "set %s has %" PRIu64 " bytes, but a device has room for %" PRIu64,
                       set->full_name, size_bytes, limit_bytes);
    return STATUS_OK;
}

enum status warming_submit(struct sets *sets, struct session *session,
                           const struct request *request, struct error *error)
{
    static const struct job_ops ops = {.admit = admit, .start = end, .abort = end};
    struct set *set;
    if (lookup_find(sets, session, request, &set, error))
        return error->status;
    if (set_owner(set) != session->tenant && !session->identity.admin)
        return failure(error, STATUS_DENIED, "tenant %s may not warm the sets of tenant %s",
                       session->identity.tenant, set->name.tenant);
    struct warming *warming;
    if (check_size(sets, set, error) ||
        !(warming = job_create(session, request, &ops, sizeof *warming, error)))
        return error->status;
    warming->sets = sets;
    warming->set = set_hold(set);
    intake_submit(&warming->job, request);
    return STATUS_OK;
}
