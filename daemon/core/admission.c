#include "daemon/core/admission.h"

#include "daemon/core/precedence.h"
#include "daemon/core/staging.h"
#include "daemon/core/unit.h"

enum {
    /* A light task's copies keep the compute lane from computing. That is worth it for the smallest
     * always, since many go in one launch; and for larger ones when the device is otherwise idle.
     */
    LIGHT_BUSY_BYTES = 64 << 10,

    /* Past this, or a quarter of its tenant's quota, a session's next task waits for its earlier
     * ones. So one that never reads its results leaves room for the rest. */
    SESSION_PASSING_BYTES = 256 << 20,
};

/* A light task's D leaves in the product's own batch, before bad sizes could stop it. */
static bool could_leak(const struct task *task)
{
    return task->problem.ragged && task->bindings[task->binding_count - 1].home == HOME_REGION;
}

static bool is_light(const struct task *task)
{
    const bool is_idle = task->job.session->unit->task_count == 0;
    return task->whole && task->binding_count <= OPERAND_COUNT && !could_leak(task) &&
           task->scratch_bytes <= LIGHT_BYTES &&
           task->staged_bytes <= (is_idle ? LIGHT_BYTES : LIGHT_BUSY_BYTES);
}

static bool session_has_room(const struct session *session, uint64_t size_bytes)
{
    const uint64_t share = session->tenant->settings.quota_bytes[RESOURCE_FLIGHT] / 4;
    const uint64_t limit = share < SESSION_PASSING_BYTES ? share : SESSION_PASSING_BYTES;
    return session->passing_bytes == 0 || session->passing_bytes + size_bytes <= limit;
}

static void anchor_replicas(struct task *task, bool anchored)
{
    for (size_t i = 0; i < task->binding_count; i++)
        if (task->bindings[i].replica)
            replica_anchor(task->bindings[i].replica, anchored - task->anchored,
                           anchored ? task : NULL);
    task->anchored = anchored;
}

/* Starts all the replicas that it lacks, so that they fill side by side. */
static enum verdict prepare_resident(struct task *task, struct error *error)
{
    enum verdict worst = VERDICT_GRANTED;
    if (task->created && !task->created->memory.data)
        return tensor_allot(task->created, task->job.session->tenant, error);
    for (size_t i = 0; i < task->binding_count && worst != VERDICT_REFUSED; i++) {
        struct replica *replica = task->bindings[i].replica;
        const enum verdict verdict = replica ? replica_prepare(replica, error) : VERDICT_GRANTED;
        worst = verdict > worst ? verdict : worst;
    }
    return worst;
}

/* One pinned block holds the input, the output and the ragged fault. */
struct stream_layout {
    uint64_t output_offset, fault_offset, size_bytes;
};

static struct stream_layout lay_out_streams(const struct task *task)
{
    const struct job *job = &task->job;
    struct stream_layout layout = {.output_offset =
                                       round_up(job->input.size_bytes, POOL_ALIGN_BYTES)};
    layout.size_bytes = job->output.size_bytes ? layout.output_offset + job->output.size_bytes
                                               : job->input.size_bytes;
    if (task->problem.ragged) {
        layout.fault_offset = round_up(layout.size_bytes, sizeof(struct ragged_fault));
        layout.size_bytes = layout.fault_offset + sizeof(struct ragged_fault);
    }
    return layout;
}

/* Takes both or neither, so that tasks which wait hold nothing that another waits for. */
static enum verdict allot(struct task *task, uint64_t stream_bytes, struct error *error)
{
    struct session *session = task->job.session;
    const struct charge streams = {session->tenant, RESOURCE_FLIGHT, true, stream_bytes};
    const struct charge scratch = {session->tenant, RESOURCE_DEVICE, true,
                                   task->light ? 0 : task->scratch_bytes};
    enum verdict verdict = charge_check(&streams, error);
    if (verdict == VERDICT_GRANTED && !session_has_room(session, stream_bytes + scratch.size_bytes))
        verdict = VERDICT_WAIT;
    if (verdict == VERDICT_GRANTED && scratch.size_bytes)
        verdict = replica_displace(session->unit, task, &scratch, &task->scratch, error);
    if (verdict == VERDICT_GRANTED && stream_bytes)
        verdict = heap_allot(&session->unit->heaps[MEMORY_PINNED], &streams, &task->streams, error);
    if (verdict == VERDICT_GRANTED) {
        session->passing_bytes += stream_bytes + scratch.size_bytes;
        return verdict;
    }
    const bool room_changed = session->core->room_changed;
    allotment_release(&task->scratch);
    session->core->room_changed = room_changed; /* Or it would wake itself for ever. */
    return verdict;
}

static void place_streams(struct task *task, const struct stream_layout *layout)
{
    char *data = task->streams.data;
    task->job.input.data = data;
    if (task->job.output.size_bytes)
        task->job.output.data = data + layout->output_offset;
    if (task->problem.ragged) {
        task->problem.fault = (struct ragged_fault *)(data + layout->fault_offset);
        *task->problem.fault = (struct ragged_fault){0};
    }
}

static void place_bindings(struct task *task)
{
    for (size_t i = 0; i < task->binding_count; i++) {
        struct binding *binding = &task->bindings[i];
        const struct stream *stream =
            binding->operand == OPERAND_D ? &task->job.output : &task->job.input;
        if (binding->home == HOME_STREAM && stream->data)
            binding->matrix.data = stream->data + binding->place.offset_bytes;
        if (binding->replica)
            binding->matrix = replica_view(binding->replica, &binding->matrix);
    }
    if (task->created)
        task->bindings[0].copy.data = task->created->memory.data;
}

/* One task at a time keeps its anchors while it waits for others' replicas. Any other gives way
 * until that one is admitted: two could wait for each other, or drop each other's for ever. */
static void wait_for_replicas(struct task *task, struct core *core)
{
    if (!core->claimant)
        core->claimant = task;
    task->gave_way = core->claimant != task;
    if (task->gave_way) {
        anchor_replicas(task, false);
        core->room_changed = true;
    }
}

static void end_claim(const struct task *task, struct core *core)
{
    if (core->claimant != task)
        return;
    core->claimant = NULL;
    core->room_changed = true;
}

/* One with anchors goes on, since those that it would wait for may be waiting for these. */
static bool is_held_back(const struct task *task, const struct core *core, uint64_t stream_bytes)
{
    if (task->anchored)
        return false;
    if (task->gave_way && core->claimant)
        return true;
    return core->favoured && precedence_holds_back(&task->job, stream_bytes || !task->light);
}

static enum verdict reserve(struct task *task, uint64_t stream_bytes, struct error *error)
{
    struct core *core = task->job.session->core;
    if (is_held_back(task, core, stream_bytes))
        return VERDICT_WAIT;
    anchor_replicas(task, true);
    enum verdict verdict = prepare_resident(task, error);
    if (verdict == VERDICT_GRANTED)
        verdict = allot(task, stream_bytes, error);
    if (verdict == VERDICT_REPLICA_BUSY)
        wait_for_replicas(task, core);
    else if (verdict == VERDICT_GRANTED)
        end_claim(task, core);
    return verdict;
}

enum verdict admission_try(struct task *task, struct error *error)
{
    const struct stream_layout layout = lay_out_streams(task);
    task->light = is_light(task);
    const enum verdict verdict = reserve(task, layout.size_bytes, error);
    if (verdict != VERDICT_GRANTED)
        return verdict;
    task->admitted = true;
    task->job.session->unit->task_count++;
    place_streams(task, &layout);
    place_bindings(task);
    if (task->has_problem)
        staging_place_resident(task);
    if (task->has_problem && !task->light)
        staging_place_copies(task, task->scratch.data);
    return VERDICT_GRANTED;
}

void admission_release_device(struct task *task)
{
    struct session *session = task->job.session;
    session->core->room_changed |= session->core->claimant != NULL;
    anchor_replicas(task, false);
    end_claim(task, session->core);
    session->unit->task_count -= task->admitted;
    session->passing_bytes -= task->scratch.charge.size_bytes;
    allotment_release(&task->scratch);
}

void admission_release_streams(struct task *task)
{
    task->job.session->passing_bytes -= task->streams.charge.size_bytes;
    allotment_release(&task->streams);
}
