#include "daemon/core/unit.h"

#include <stdlib.h>

#include "daemon/core/task.h"

/* A launch that has run this long is not worth a core's polling: look every millisecond. */
#define POLL_LIMIT_NS (5 * NS_PER_MS)

enum status unit_init(struct unit *unit, struct core *core, struct device *device, size_t index,
                      struct error *error)
{
    *unit = (struct unit){.core = core, .device = device, .index = index, .stats.device = device};
    list_init(&unit->replicas);
    struct heap *heap = &unit->heaps[MEMORY_DEVICE];
    if (heap_init(heap, core, device, MEMORY_DEVICE, (uint64_t)LANE_DEPTH * ARENA_BYTES, error) ||
        heap_init(&unit->heaps[MEMORY_PINNED], core, device, MEMORY_PINNED, 0, error))
        return error->status;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        fair_queue_init(&unit->lanes[lane].tenants);
        for (size_t slot = 0; slot < LANE_DEPTH; slot++) {
            struct launch *launch = unit->lanes[lane].launches[slot] = malloc(sizeof *launch);
            if (!launch)
                return failure(error, STATUS_NO_MEMORY, "no memory for a device's launches");
            launch->arena = lane == LANE_COMPUTE ? heap->kept->data + slot * ARENA_BYTES : NULL;
        }
    }
    return STATUS_OK;
}

void unit_fini(struct unit *unit)
{
    for (int lane = 0; lane < LANE_COUNT; lane++)
        for (int slot = 0; slot < LANE_DEPTH; slot++)
            free(unit->lanes[lane].launches[slot]);
    for (int kind = 0; kind < MEMORY_COUNT; kind++)
        heap_fini(&unit->heaps[kind]);
}

static void count_launch(struct unit *unit, const struct launch *launch)
{
    const struct session *first = NULL;
    bool is_shared = false;
    uint64_t problems = 0;
    for (size_t i = 0; i < launch->entry_count; i++) {
        struct task *task = launch->entries[i].task;
        struct session *session = task->job.session;
        if (!task->has_problem)
            continue;
        problems++;
        first = first ? first : session;
        is_shared |= session != first;
        if (task->ready_ns)
            histogram_add(&session->tenant->stats.queue_wait_us,
                          (unit->core->now_ns - task->ready_ns) / 1000);
        task->ready_ns = 0;
    }
    if (problems == 0)
        return;
    unit->stats.launches++;
    unit->stats.shared_launches += is_shared;
    unit->stats.stacked_problems += launch->stacked_count;
    histogram_add(&unit->stats.launch_problems, problems);
}

enum status unit_submit(struct unit *unit, enum lane lane, struct error *error)
{
    struct launch *launch = unit->lanes[lane].launches[unit->lanes[lane].submitted++ % LANE_DEPTH];
    launch->start_ns = unit->core->now_ns;
    const enum status status = unit->device->ops->submit(unit->device, lane, &launch->batch, error);
    if (lane == LANE_COMPUTE)
        count_launch(unit, launch);
    return status;
}

static void end_first(struct unit *unit, enum lane lane)
{
    struct unit_lane *queue = &unit->lanes[lane];
    const struct launch *launch = queue->launches[queue->ended++ % LANE_DEPTH];
    const uint64_t elapsed_ns = lane == LANE_COMPUTE ? unit->core->now_ns - launch->start_ns : 0;
    const double stretch = launch->cost_ns ? (double)elapsed_ns / (double)launch->cost_ns : 0;
    unit->stats.busy_ns += elapsed_ns;
    queue->launches[queue->ended % LANE_DEPTH]->start_ns = unit->core->now_ns;
    for (size_t i = 0; i < launch->entry_count; i++) {
        const struct launch_entry *entry = &launch->entries[i];
        struct task *task = entry->task;
        task->job.session->tenant->stats.device_ns += (uint64_t)((double)entry->cost_ns * stretch);
        task->progress.rows_done[lane] = entry->rows_done;
        task->steps_in_flight--;
        task_advance(task);
    }
}

/* How long the lane's first launch has run; 0 when there is none. */
static uint64_t running_ns(const struct unit *unit, const struct unit_lane *queue)
{
    if (queue->ended == queue->submitted)
        return 0;
    return unit->core->now_ns - queue->launches[queue->ended % LANE_DEPTH]->start_ns;
}

enum status unit_collect(struct unit *unit, struct error *error)
{
    const uint32_t hang_ms = unit->core->settings.hang_ms;
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        struct unit_lane *queue = &unit->lanes[lane];
        uint64_t ended = queue->ended;
        if (ended < queue->submitted && unit->device->ops->poll(unit->device, lane, &ended, error))
            return error->status;
        while (queue->ended < ended)
            end_first(unit, lane);
        if (running_ns(unit, queue) > hang_ms * NS_PER_MS)
            return failure(error, STATUS_DEVICE_LOST, "a launch hung for %u ms", hang_ms);
    }
    return STATUS_OK;
}

void unit_abandon(struct unit *unit)
{
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        while (unit->lanes[lane].ended < unit->lanes[lane].submitted)
            end_first(unit, lane);
}

void unit_limit_wait(const struct unit *unit, struct core_wait *wait)
{
    for (const struct unit_lane *queue = unit->lanes; queue < unit->lanes + LANE_COUNT; queue++) {
        if (queue->ended == queue->submitted)
            continue;
        const bool wakes = unit->device->wakes;
        const uint64_t look_ns = unit->core->now_ns + (wakes ? 100 : 1) * NS_PER_MS;
        wait->poll |= !wakes && running_ns(unit, queue) < POLL_LIMIT_NS;
        if (look_ns < wait->deadline_ns)
            wait->deadline_ns = look_ns;
    }
}
