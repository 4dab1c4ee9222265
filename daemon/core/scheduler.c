#include "daemon/core/scheduler.h"

/* Times, as parts of the device's quantum. */
enum {
    SHORT_DIVISOR = 6, /* A short step. */
    LEAD_DIVISOR = 4,  /* How early a long launch is queued. */

    /* What a launch may always take: of copies, of products, and of products that get stacked. */
    COPY_DIVISOR = 15,
    PRODUCT_DIVISOR = 4,
    STACKING_DIVISOR = 25,
};

enum {
    WAITING_DIVISOR = 8,    /* Beyond that, a launch takes this part of what waits. */
    STACKING_LAUNCHES = 16, /* How long a stack is remembered. */
    MOST_RIDERS = 64,
    SHORT_DEPTH = 2, /* Launches of short steps in flight: one runs while the next is started. */
    COPY_LANE_DEPTH = 2,
};

static const enum priority priority_order[] = {PRIORITY_HIGH, PRIORITY_NORMAL, PRIORITY_LOW};

/* Between a tenant's sessions priority is a weight, so that none can starve another. */
static const double priority_weights[] = {
    [PRIORITY_HIGH] = 4, [PRIORITY_NORMAL] = 1, [PRIORITY_LOW] = 0.25};

static struct tenant_lane *tenant_lane_of(const struct session *session, enum lane lane)
{
    return &session->tenant->lanes[session->unit->index][lane];
}

static struct task *first_ready(struct session_lane *queue, enum lane lane)
{
    for (int i = 0; i < PRIORITY_COUNT; i++) {
        struct list *ready = &queue->ready[priority_order[i]];
        if (!list_is_empty(ready))
            return container_of(ready->next - lane, struct task, in_lane);
    }
    return NULL;
}

static void update_lane(struct task *task, enum lane lane)
{
    const bool is_ready = task->running && !task->job.error.status && steps_are_ready(task, lane);
    if (is_ready == list_is_linked(&task->in_lane[lane]))
        return;
    struct session *session = task->job.session;
    struct session_lane *own = &session->lanes[lane];
    struct tenant_lane *tenant = tenant_lane_of(session, lane);
    struct unit_lane *all = &session->unit->lanes[lane];
    all->waiting_ns += is_ready ? task->cost_ns : -task->cost_ns;
    if (is_ready) {
        list_append(&own->ready[task->priority], &task->in_lane[lane]);
        fair_join(&tenant->sessions, &own->node);
        fair_join(&all->tenants, &tenant->node);
        return;
    }
    list_remove(&task->in_lane[lane]);
    if (!first_ready(own, lane))
        fair_leave(&own->node);
    if (!fair_first(&tenant->sessions))
        fair_leave(&tenant->node);
}

void scheduler_update(struct task *task)
{
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        update_lane(task, lane);
}

static struct task *next_task(struct unit *unit, enum lane lane)
{
    struct fair_node *tenant = fair_first(&unit->lanes[lane].tenants);
    if (!tenant)
        return NULL;
    struct fair_node *session =
        fair_first(&container_of(tenant, struct tenant_lane, node)->sessions);
    return first_ready(container_of(session, struct session_lane, node), lane);
}

static void take(struct launch *launch, const struct offer *offer)
{
    struct task *task = offer->task;
    struct session *session = task->job.session;
    struct tenant_lane *tenant = tenant_lane_of(session, offer->lane);
    const double cost = (double)offer->step.cost_ns + 1; /* Nothing is free. */
    launch_accept(launch, offer);
    fair_charge(&tenant->sessions, &session->lanes[offer->lane].node,
                cost / priority_weights[task->priority]);
    fair_charge(&session->unit->lanes[offer->lane].tenants, &tenant->node,
                cost / session->tenant->settings.share);
    update_lane(task, offer->lane);
}

static bool is_short(const struct unit *unit, uint64_t cost_ns)
{
    return cost_ns < unit->device->quantum_ns / SHORT_DIVISOR;
}

/* Whether a compute launch that starts with a step of this cost should go now. */
static bool is_due(const struct unit *unit, uint64_t cost_ns)
{
    const struct unit_lane *queue = &unit->lanes[LANE_COMPUTE];
    const uint64_t quantum_ns = unit->device->quantum_ns;
    if (queue->ended == queue->submitted)
        return true;
    uint64_t dry_ns = queue->launches[queue->ended % LANE_DEPTH]->start_ns;
    bool has_small = false;
    int short_count = 0;
    for (uint64_t i = queue->ended; i < queue->submitted; i++) {
        const struct launch *launch = queue->launches[i % LANE_DEPTH];
        dry_ns += launch->cost_ns;
        short_count += is_short(unit, launch->entries[0].cost_ns);
        has_small |= launch->cost_ns < quantum_ns / 2;
    }
    const bool runs_dry = dry_ns < unit->core->now_ns + quantum_ns / LEAD_DIVISOR;
    return is_short(unit, cost_ns) ? short_count < SHORT_DEPTH || (runs_dry && !has_small)
                                   : runs_dry;
}

/* A launch ends as a whole, so one session's short step does not wait in it for another's long. */
static bool belongs(const struct unit *unit, const struct launch *launch, const struct offer *offer,
                    uint64_t budget_ns)
{
    const struct launch_entry *first = &launch->entries[0];
    if (launch->entry_count == 0)
        return offer->lane != LANE_COMPUTE || is_due(unit, offer->step.cost_ns);
    return launch->cost_ns + offer->step.cost_ns <= budget_ns &&
           (offer->task->job.session == first->task->job.session ||
            is_short(unit, offer->step.cost_ns) == is_short(unit, first->cost_ns));
}

/* A launch takes only a part of what waits, so that answers and new requests flow while the device
 * works on the rest. Where clients share weights it takes least: those left waiting are joined by
 * others on the same weight, and from then on they keep step, with one read of it among them. */
static uint64_t budget_ns_for(const struct unit *unit, enum lane lane, const struct task *first)
{
    const struct unit_lane *queue = &unit->lanes[lane];
    const uint64_t quantum_ns = unit->device->quantum_ns;
    const uint64_t part_ns = queue->waiting_ns / WAITING_DIVISOR;
    /* A device that is not worth polling is slow enough that the answers' time does not count. */
    if (unit->device->wakes || !first->whole || part_ns > quantum_ns)
        return quantum_ns;
    const int compute_divisor =
        queue->submitted < queue->stacks_until ? STACKING_DIVISOR : PRODUCT_DIVISOR;
    const uint64_t least_ns = quantum_ns / (lane == LANE_COMPUTE ? compute_divisor : COPY_DIVISOR);
    return part_ns > least_ns ? part_ns : least_ns;
}

/* A task that joins a stack costs almost nothing, so it may ride along out of turn. */
static void add_riders(struct unit *unit, struct launch *launch)
{
    struct task *heads[MOST_RIDERS];
    size_t count = 0;
    list_for_each(struct tenant_lane, tenant, &unit->lanes[LANE_COMPUTE].tenants.nodes, node.link) {
        list_for_each(struct session_lane, session, &tenant->sessions.nodes, node.link) {
            if (count == MOST_RIDERS)
                break;
            heads[count++] = first_ready(session, LANE_COMPUTE);
        }
    }
    struct offer offer;
    for (size_t i = 0; i < count; i++)
        if (heads[i]->stack_bytes && launch_offer(launch, heads[i], LANE_COMPUTE, &offer) &&
            offer.stack && belongs(unit, launch, &offer, unit->device->quantum_ns))
            take(launch, &offer);
}

/* False when there is nothing to launch now. */
static bool fill(struct unit *unit, enum lane lane)
{
    struct unit_lane *queue = &unit->lanes[lane];
    struct task *task = next_task(unit, lane);
    const uint64_t depth = lane == LANE_COMPUTE ? LANE_DEPTH : COPY_LANE_DEPTH;
    if (!task || queue->submitted - queue->ended == depth)
        return false;
    struct launch *launch = queue->launches[queue->submitted % LANE_DEPTH];
    struct offer offer;
    const uint64_t budget_ns = budget_ns_for(unit, lane, task);
    launch_begin(launch);
    for (; task && launch_offer(launch, task, lane, &offer) &&
           belongs(unit, launch, &offer, budget_ns);
         task = next_task(unit, lane))
        take(launch, &offer);
    if (task && launch->stack_count)
        add_riders(unit, launch);
    launch_seal(launch, lane);
    if (launch->stacked_count)
        queue->stacks_until = queue->submitted + STACKING_LAUNCHES;
    return launch->entry_count > 0;
}

enum status scheduler_launch(struct unit *unit, struct error *error)
{
    static const enum lane order[] = {LANE_COMPUTE, LANE_DOWNLOAD, LANE_UPLOAD};
    for (int i = 0; i < LANE_COUNT; i++)
        while (fill(unit, order[i]))
            if (unit_submit(unit, order[i], error))
                return error->status;
    return STATUS_OK;
}
