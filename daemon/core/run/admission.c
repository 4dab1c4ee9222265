#include "daemon/core/run/admission.h"

#include <stdalign.h>
#include <sys/param.h>

#include "daemon/core/memory/eviction.h"
#include "daemon/core/memory/filling.h"
#include "daemon/core/run/board.h"
#include "daemon/core/session/precedence.h"

enum {
    /* A light run's copies keep the compute lane from computing. That is worth it for the smallest
     * always, since many go in one launch; and for larger ones when the device is otherwise idle.
     */
    LIGHT_BUSY_BYTES = 64 << 10,

    /* Past this, or a quarter of its tenant's quota, a session's next run waits for its earlier
     * ones. So one that never reads its results leaves room for the rest. */
    SESSION_PASSING_BYTES = 256 << 20,
};

/* A light run's D leaves in the product's own stage, before bad sizes could stop it. */
static bool could_leak(const struct plan *plan)
{
    return plan->notes_bytes && buffer_traits[plan->slots[plan->bound_count - 1].kind].exposed;
}

static bool is_light(const struct run *run)
{
    const struct plan *plan = run->plan;
    const bool is_idle = run->flow->board->run_count == 0;
    return plan->whole && plan->upload_count + plan->download_count <= LIGHT_MOVES &&
           !could_leak(plan) && !plan->copies_planes && plan->scratch_bytes <= LIGHT_BYTES &&
           plan->moved_bytes <= (is_idle ? LIGHT_BYTES : LIGHT_BUSY_BYTES);
}

static bool flow_has_room(const struct flow *flow, uint64_t size_bytes)
{
    const uint64_t share = flow->session->tenant->settings.quota_bytes[RESOURCE_FLIGHT] / 4;
    return flow->passing_bytes == 0 ||
           flow->passing_bytes + size_bytes <= MIN(share, SESSION_PASSING_BYTES);
}

static void anchor_replicas(struct run *run)
{
    for (uint32_t slot = 0; slot < run->plan->bound_count && !run->anchored; slot++)
        if (run->holds[slot].replica)
            replica_anchor(run->holds[slot].replica, run);
    run->anchored = true;
}

static void release_anchors(struct run *run)
{
    for (uint32_t slot = 0; slot < run->plan->bound_count && run->anchored; slot++)
        if (run->holds[slot].replica)
            replica_release_anchor(run->holds[slot].replica);
    run->anchored = false;
    run->filling_count = run->ready_count = 0;
}

/* So that it does not wait for its own, which another run may have anchored since. */
static void mark_replicas(struct run *run)
{
    for (uint32_t slot = 0; slot < run->plan->bound_count; slot++)
        if (run->holds[slot].replica)
            run->holds[slot].replica->wanted_by = run;
}

/* Starts all the replicas that it lacks and has room for, so that they fill side by side. */
static enum verdict start_replicas(struct run *run, struct error *error)
{
    for (; run->filling_count < run->plan->bound_count; run->filling_count++) {
        struct replica *replica = run->holds[run->filling_count].replica;
        if (!replica || replica->state != REPLICA_EMPTY)
            continue;
        const enum verdict verdict = filling_prepare(replica, error);
        if (replica->state == REPLICA_EMPTY)
            return verdict;
    }
    return VERDICT_GRANTED;
}

static enum verdict prepare_resident(struct run *run, struct error *error)
{
    if (run->creates && !run->holds[0].binding.buffer->data)
        return tensor_allot(tensor_of_buffer(run->holds[0].binding.buffer),
                            run->job.session->tenant, error);
    enum verdict verdict = start_replicas(run, error);
    while (verdict == VERDICT_GRANTED && run->ready_count < run->plan->bound_count) {
        struct replica *replica = run->holds[run->ready_count].replica;
        verdict = replica ? filling_prepare(replica, error) : VERDICT_GRANTED;
        run->ready_count += verdict == VERDICT_GRANTED;
    }
    return verdict;
}

/* One pinned block holds the input, the output and the notes. */
struct stream_layout {
    uint64_t output_offset, notes_offset, size_bytes;
};

static uint64_t append(struct stream_layout *layout, uint64_t size_bytes, uint64_t align_bytes)
{
    const uint64_t offset =
        size_bytes ? round_up(layout->size_bytes, align_bytes) : layout->size_bytes;
    layout->size_bytes = offset + size_bytes;
    return offset;
}

static struct stream_layout lay_out_streams(const struct run *run)
{
    struct stream_layout layout = {.size_bytes = run->job.input.size_bytes};
    layout.output_offset = append(&layout, run->plan->output_bytes, POOL_ALIGN_BYTES);
    layout.notes_offset = append(&layout, run->plan->notes_bytes, alignof(struct notes));
    return layout;
}

/* Takes both or neither, so that runs which wait hold nothing that another waits for. */
static enum verdict allot(struct run *run, uint64_t stream_bytes, struct error *error)
{
    struct session *session = run->job.session;
    const struct charge streams = {session->tenant, RESOURCE_FLIGHT, true, stream_bytes};
    const struct charge scratch = {session->tenant, RESOURCE_DEVICE, true,
                                   run->progress.light ? 0 : run->plan->scratch_bytes};
    enum verdict verdict = charge_check(&streams, error);
    if (verdict == VERDICT_GRANTED && !flow_has_room(run->flow, stream_bytes + scratch.size_bytes))
        verdict = VERDICT_WAIT;
    if (verdict == VERDICT_GRANTED && scratch.size_bytes)
        verdict = eviction_allot(session->vault, run, &scratch, &run->scratch, error);
    if (verdict == VERDICT_GRANTED && stream_bytes)
        verdict = heap_allot_beside(&session->vault->heaps[MEMORY_PINNED], &streams, &run->scratch,
                                    &run->streams, error);
    if (verdict == VERDICT_GRANTED) {
        run->flow->passing_bytes += stream_bytes + scratch.size_bytes;
        return verdict;
    }
    const bool room_changed = session->host->room_changed;
    allotment_release(&run->scratch);
    session->host->room_changed = room_changed; /* Or it would wake itself for ever. */
    return verdict;
}

/* One run at a time keeps its anchors while it waits for others' replicas. Any other gives way
 * until that one is admitted: two could wait for each other, or drop each other's for ever. */
static void wait_for_replicas(struct run *run)
{
    if (!run->all->claimant)
        run->all->claimant = run;
    run->gave_way = run->all->claimant != run;
    if (run->gave_way) {
        release_anchors(run);
        run->job.session->host->room_changed = true;
    }
}

static void end_claim(const struct run *run)
{
    if (run->all->claimant != run)
        return;
    run->all->claimant = NULL;
    run->job.session->host->room_changed = true;
}

/* One with anchors goes on, since those that it would wait for may be waiting for these. */
static bool is_held_back(const struct run *run, uint64_t stream_bytes)
{
    if (run->anchored)
        return false;
    if (run->gave_way && run->all->claimant)
        return true;
    return run->job.session->all->favoured &&
           precedence_holds_back(&run->job, stream_bytes || !run->progress.light);
}

static enum verdict reserve(struct run *run, uint64_t stream_bytes, struct error *error)
{
    if (is_held_back(run, stream_bytes))
        return VERDICT_WAIT;
    if (run->anchored && run->job.obstacle)
        mark_replicas(run);
    anchor_replicas(run);
    enum verdict verdict = prepare_resident(run, error);
    if (verdict == VERDICT_GRANTED)
        verdict = allot(run, stream_bytes, error);
    if (verdict == VERDICT_REPLICA_BUSY)
        wait_for_replicas(run);
    else if (verdict == VERDICT_GRANTED)
        end_claim(run);
    return verdict;
}

static char *address_of(const struct run *run, const struct slot *slot, const struct hold *hold)
{
    const uint64_t offset = hold->binding.offset_bytes;
    if (hold->replica)
        return hold->replica->memory.data + (slot->repacks ? 0 : offset);
    if (hold->binding.buffer)
        return binding_data(&hold->binding);
    if (!run->streams.data)
        return NULL;
    return (slot->written ? run->job.output.data + slot->output_offset : run->job.input.data) +
           offset;
}

static void place(struct run *run, const struct stream_layout *layout)
{
    const struct plan *plan = run->plan;
    const struct placement *placement = &run->progress.placement;
    if (run->streams.data) {
        run->job.input.data = run->streams.data;
        run->job.output.data = run->streams.data + layout->output_offset;
        placement->addresses[plan_notes_slot(plan)] = run->streams.data + layout->notes_offset;
    }
    if (plan->notes_bytes)
        *placement_notes(placement) = (struct notes){0};
    for (uint32_t slot = 0; slot < plan->bound_count; slot++)
        placement->addresses[slot] = address_of(run, &plan->slots[slot], &run->holds[slot]);
    placement->addresses[plan_scratch_slot(plan)] = run->scratch.data;
    placement_complete(placement);
}

enum verdict admission_try(struct run *run, struct error *error)
{
    const struct stream_layout layout = lay_out_streams(run);
    run->progress.light = is_light(run);
    const enum verdict verdict = reserve(run, layout.size_bytes, error);
    if (verdict != VERDICT_GRANTED)
        return verdict;
    run->admitted = true;
    run->flow->board->run_count++;
    place(run, &layout);
    return VERDICT_GRANTED;
}

void admission_release_device(struct run *run)
{
    run->job.session->host->room_changed |= run->all->claimant != NULL;
    release_anchors(run);
    end_claim(run);
    run->flow->board->run_count -= run->admitted;
    run->flow->passing_bytes -= run->scratch.charge.size_bytes;
    allotment_release(&run->scratch);
}

void admission_release_streams(struct run *run)
{
    run->flow->passing_bytes -= run->streams.charge.size_bytes;
    allotment_release(&run->streams);
}
