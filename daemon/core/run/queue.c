#include "daemon/core/run/queue.h"

#include <sys/param.h>

#include "daemon/core/run/board.h"
#include "daemon/core/run/convoy.h"

static const enum priority priority_order[] = {PRIORITY_HIGH, PRIORITY_NORMAL, PRIORITY_LOW};

/* Between a tenant's sessions priority is a weight, so that none can starve another. */
static const double priority_prices[] = {
    [PRIORITY_HIGH] = 0.25, [PRIORITY_NORMAL] = 1, [PRIORITY_LOW] = 4};

static struct share *get_share(struct board *board, const struct tenant *tenant)
{
    list_for_each(struct share, known, &board->shares, link)
        if (known->tenant == tenant)
            return known;
    struct share *share = malloc(sizeof *share);
    if (!share)
        return NULL;
    share->tenant = tenant;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        fair_node_init(&share->lanes[lane].node);
        fair_queue_init(&share->lanes[lane].flows);
    }
    list_append(&board->shares, &share->link);
    return share;
}

bool flow_init(struct flow *flow, struct session *session, struct tenant *tenant,
               struct board *board)
{
    *flow = (struct flow){.session = session, .board = board, .share = get_share(board, tenant)};
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        fair_node_init(&flow->lanes[lane].node);
        for (int priority = 0; priority < PRIORITY_COUNT; priority++)
            list_init(&flow->lanes[lane].ready[priority]);
    }
    return flow->share != NULL;
}

static struct run *first_ready(struct flow_lane *flow, enum lane lane)
{
    for (int i = 0; i < PRIORITY_COUNT; i++) {
        struct list *ready = &flow->ready[priority_order[i]];
        if (!list_is_empty(ready))
            return container_of(ready->next - lane, struct run, in_lane);
    }
    return NULL;
}

static bool has_step_ready(const struct run *run, enum lane lane)
{
    if (!progress_has_steps(&run->progress, lane) || run->job.error.status)
        return false;
    return lane == LANE_COMPUTE && run->seat.convoy ? convoy_is_ready(run)
                                                    : progress_is_ready(&run->progress, lane);
}

void queue_update(struct run *run, enum lane lane)
{
    const bool is_ready = has_step_ready(run, lane);
    if (is_ready == list_is_linked(&run->in_lane[lane]))
        return;
    struct flow_lane *flow = &run->flow->lanes[lane];
    struct share_lane *share = &run->flow->share->lanes[lane];
    struct queue *queue = &run->flow->board->queues[lane];
    queue->waiting_ns += is_ready ? run->plan->cost_ns : -run->plan->cost_ns;
    if (is_ready) {
        list_append(&flow->ready[run->priority], &run->in_lane[lane]);
        fair_join(&share->flows, &flow->node);
        fair_join(&queue->shares, &share->node);
        return;
    }
    list_remove(&run->in_lane[lane]);
    if (!first_ready(flow, lane))
        fair_leave(&flow->node);
    if (!fair_first(&share->flows))
        fair_leave(&share->node);
}

struct run *queue_first(struct queue *queue, enum lane lane)
{
    struct fair_node *share = fair_first(&queue->shares);
    if (!share)
        return NULL;
    struct fair_node *flow = fair_first(&container_of(share, struct share_lane, node)->flows);
    return first_ready(container_of(flow, struct flow_lane, node), lane);
}

size_t queue_list_next(struct queue *queue, enum lane lane, size_t each, struct run **runs,
                       size_t capacity)
{
    size_t count = 0;
    list_for_each(struct share_lane, share, &queue->shares.nodes, node.link) {
        list_for_each(struct flow_lane, flow, &share->flows.nodes, node.link) {
            const struct list *ready = &flow->ready[first_ready(flow, lane)->priority];
            const size_t end = MIN(count + each, capacity);
            for (struct list *node = ready->next; node != ready && count < end; node = node->next)
                runs[count++] = container_of(node - lane, struct run, in_lane);
            if (count == capacity)
                return count;
        }
    }
    return count;
}

void queue_correct(struct run *run, enum lane lane, double extra_ns)
{
    struct flow *flow = run->flow;
    struct share_lane *share = &flow->share->lanes[lane];
    flow->device_ns += lane == LANE_COMPUTE ? extra_ns : 0;
    fair_add(&share->flows, &flow->lanes[lane].node, extra_ns * priority_prices[run->priority]);
    fair_add(&flow->board->queues[lane].shares, &share->node,
             extra_ns / flow->share->tenant->settings.share);
}

void queue_charge(struct run *run, enum lane lane, uint64_t cost_ns)
{
    fair_tick(&run->flow->share->lanes[lane].flows);
    fair_tick(&run->flow->board->queues[lane].shares);
    queue_correct(run, lane, (double)cost_ns);
}

void queue_yield(struct run *run, const struct run *taker, uint64_t cost_ns)
{
    struct flow *flow = run->flow;
    struct share_lane *share = &flow->share->lanes[LANE_COMPUTE];
    if (flow->share != taker->flow->share)
        fair_add(&flow->board->queues[LANE_COMPUTE].shares, &share->node,
                 (double)cost_ns / flow->share->tenant->settings.share);
    else if (flow != taker->flow)
        fair_add(&share->flows, &flow->lanes[LANE_COMPUTE].node,
                 (double)cost_ns * priority_prices[run->priority]);
}
