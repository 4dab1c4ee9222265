#include "daemon/core/run/scheduler.h"

#include <sys/param.h>

#include "daemon/core/run/rally.h"

/* Times, as parts of the device's quantum. */
enum {
    SHORT_DIVISOR = 6,    /* A short step. */
    OVERLAP_DIVISOR = 50, /* A launch that is worth overlapping. */
    BUSY_DIVISOR = 10,    /* With this in flight, the device is the limit and not the driver. */
    LEAD_DIVISOR = 4,     /* How early a long launch is queued. */

    /* What a launch may always take: of copies, of products, and of products that get stacked. */
    COPY_DIVISOR = 15,
    PRODUCT_DIVISOR = 4,
    STACKING_DIVISOR = 25,
};

enum {
    WAITING_DIVISOR = 8,           /* Beyond that, a launch takes this part of what waits. */
    STACKING_WAITING_DIVISOR = 32, /* Stacks make what waits cheaper than it is counted. */
    STACKING_LAUNCHES = 16,        /* How long a stack is remembered. */
    MOST_RIDERS = 128,
    SESSION_RIDERS = 8,
    SHORT_DEPTH = 2, /* Launches of short steps in flight: one runs while the next is started. */
    COPY_LANE_DEPTH = 2,
};

static void take(struct manifest *manifest, struct entry *entry)
{
    manifest_accept(manifest, entry);
    run_take_step(entry->run, manifest->lane, &entry->step, manifest->first_stage + entry->stage);
}

static bool is_short(const struct board *board, const struct entry *entry)
{
    return entry->step.cost_ns < board->device->quantum_ns / SHORT_DIVISOR;
}

/* Whether a compute launch that starts with this entry should go now. */
static bool is_due(const struct board *board, const struct entry *entry)
{
    const struct lane_state *state = &board->lanes[LANE_COMPUTE];
    const uint64_t quantum_ns = board->device->quantum_ns;
    if (lane_count_in_flight(state) == 0)
        return true;
    uint64_t dry_ns = state->start_ns;
    bool has_small = false;
    int short_count = 0;
    for (uint64_t number = state->ended; number < state->submitted; number++) {
        const struct manifest *manifest = lane_manifest(state, number);
        dry_ns += manifest->cost_ns;
        short_count += is_short(board, manifest->entries);
        has_small |= manifest->cost_ns < quantum_ns / 2;
    }
    /* What is in flight may end that part sooner than its estimate says. */
    const uint64_t lead_ns =
        (quantum_ns + MIN(dry_ns - state->start_ns, quantum_ns)) / LEAD_DIVISOR;
    const bool runs_dry = dry_ns < board->host->now_ns + lead_ns;
    const bool is_busy = dry_ns - state->start_ns >= quantum_ns / BUSY_DIVISOR;
    if (!is_short(board, entry))
        return runs_dry;
    return short_count < SHORT_DEPTH + is_busy || (runs_dry && !has_small);
}

/* A launch ends as a whole, so one session's short step does not wait in it for another's long. */
static bool belongs(const struct board *board, const struct manifest *manifest,
                    const struct entry *entry, uint64_t budget_ns)
{
    const struct entry *first = manifest->entries;
    if (entry == first)
        return manifest->lane != LANE_COMPUTE || is_due(board, entry);
    return manifest->cost_ns + entry->step.cost_ns <= budget_ns &&
           (entry->run->flow == first->run->flow ||
            is_short(board, entry) == is_short(board, first));
}

/* A launch takes only a part of what waits, so that answers and new requests flow while the device
 * works on the rest. Where clients share weights it takes least: those left waiting are joined by
 * others on the same weight, and from then on they keep step, with one read of it among them. */
static uint64_t budget_ns_for(const struct board *board, enum lane lane, const struct run *first)
{
    const uint64_t quantum_ns = board->device->quantum_ns;
    const bool stacks = lane == LANE_COMPUTE && board->lanes[lane].submitted < board->stacks_until;
    const uint64_t part_ns =
        board->queues[lane].waiting_ns / (stacks ? STACKING_WAITING_DIVISOR : WAITING_DIVISOR);
    /* A device that is not worth polling is slow enough that the answers' time does not count. */
    if (board->device->wakes || !first->plan->whole || part_ns > quantum_ns)
        return quantum_ns;
    const int compute_divisor = stacks ? STACKING_DIVISOR : PRODUCT_DIVISOR;
    return MAX(part_ns, quantum_ns / (lane == LANE_COMPUTE ? compute_divisor : COPY_DIVISOR));
}

/* A run that joins a stack costs almost nothing, so it may ride along out of turn. */
static void add_riders(struct board *board, struct manifest *manifest)
{
    struct run *riders[MOST_RIDERS];
    const size_t count = queue_list_next(&board->queues[LANE_COMPUTE], LANE_COMPUTE, SESSION_RIDERS,
                                         riders, MOST_RIDERS);
    for (size_t i = 0; i < count; i++) {
        struct entry *entry =
            plan_may_stack(riders[i]->plan) ? manifest_offer(manifest, riders[i]) : NULL;
        if (entry && entry->stack && belongs(board, manifest, entry, board->device->quantum_ns))
            take(manifest, entry);
    }
    runs_unblock(board->runs);
}

/* NULL when there is nothing to launch now. Taking a run's last step lets the next on its tensors
 * start, which can then follow in the same launch. */
static struct manifest *fill(struct board *board, enum lane lane)
{
    struct run *run = queue_first(&board->queues[lane], lane);
    const uint64_t depth = lane == LANE_COMPUTE ? LANE_DEPTH : COPY_LANE_DEPTH;
    if (!run || lane_count_in_flight(&board->lanes[lane]) == depth)
        return NULL;
    const uint64_t budget_ns = budget_ns_for(board, lane, run);
    struct manifest *manifest = lane_begin(&board->lanes[lane]);
    while (run) {
        struct run *taker = lane == LANE_COMPUTE ? rally_choose(board, run) : run;
        struct entry *entry = manifest_offer(manifest, taker);
        if (!entry || !belongs(board, manifest, entry, budget_ns))
            break;
        take(manifest, entry);
        if (taker != run)
            queue_yield(run, taker, entry->step.cost_ns);
        runs_unblock(board->runs);
        run = queue_first(&board->queues[lane], lane);
    }
    if (run && manifest->stack_count)
        add_riders(board, manifest);
    if (manifest->stacked_count)
        board->stacks_until = board->lanes[lane].submitted + STACKING_LAUNCHES;
    return manifest->entry_count ? manifest : NULL;
}

static void count_launch(struct board *board, const struct manifest *manifest)
{
    const struct flow *first = NULL;
    bool is_shared = false;
    uint64_t problems = 0;
    for (size_t i = 0; i < manifest->entry_count; i++) {
        struct run *run = manifest->entries[i].run;
        if (manifest->entries[i].step.kind == STEP_COPY || run->plan->operation_count == 0)
            continue;
        problems++;
        first = first ? first : run->flow;
        is_shared |= run->flow != first;
        if (run->ready_ns)
            histogram_add(&run->job.session->tenant->stats.queue_wait_us,
                          (board->host->now_ns - run->ready_ns) / 1000);
        run->ready_ns = 0;
    }
    if (problems == 0)
        return;
    board->stats.launches++;
    board->stats.shared_launches += is_shared;
    board->stats.stacked_problems += manifest->stacked_count;
    histogram_add(&board->stats.launch_problems, problems);
}

/* A launch of short steps is a few small kernels, and each would wait its turn beside a long one.
 * The shortest launches do better in one stream, where a kernel starts before the last has ended.
 */
static enum launch_order order_of(const struct board *board, const struct manifest *manifest)
{
    const struct lane_state *state = &board->lanes[manifest->lane];
    if (lane_count_in_flight(state) == 0)
        return LAUNCH_ALONE;
    const struct manifest *last = lane_manifest(state, state->submitted - 1);
    const bool is_free = manifest->lane == LANE_COMPUTE &&
                         manifest->needs <= lane_manifest(state, state->ended)->first_stage;
    const bool pays = last->cost_ns >= board->device->quantum_ns / OVERLAP_DIVISOR;
    return is_free && pays && is_short(board, manifest->entries) == is_short(board, last->entries)
               ? LAUNCH_OVERLAPS
               : LAUNCH_FOLLOWS;
}

enum status scheduler_launch(struct board *board, struct error *error)
{
    static const enum lane lanes[] = {LANE_COMPUTE, LANE_DOWNLOAD, LANE_UPLOAD};
    for (int i = 0; i < LANE_COUNT; i++) {
        for (const struct manifest *manifest; (manifest = fill(board, lanes[i]));) {
            if (lane_submit(&board->lanes[lanes[i]], order_of(board, manifest), board->host->now_ns,
                            error))
                return error->status;
            count_launch(board, manifest);
        }
    }
    return STATUS_OK;
}
