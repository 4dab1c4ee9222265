#include "daemon/core/run/board.h"

#include <sys/param.h>

/* A launch that has run this long is not worth a core's polling: look every millisecond. */
#define POLL_LIMIT_NS (5 * NS_PER_MS)

enum status board_init(struct board *board, struct runs *runs, struct ledger *ledger,
                       struct device *device, size_t index, struct error *error)
{
    *board = (struct board){
        .host = ledger->host, .runs = runs, .device = device, .stats.device = device};
    list_init(&board->shares);
    list_init(&board->under_way);
    bool has_memory = plan_cache_init(&board->plans, device);
    if (vault_init(&board->vault, ledger, device, index, (uint64_t)LANE_DEPTH * ARENA_BYTES, error))
        return error->status;
    for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
        fair_queue_init(&board->queues[lane].shares);
        has_memory &= lane_init(&board->lanes[lane], device, lane, vault_kept(&board->vault));
    }
    return has_memory ? STATUS_OK
                      : failure(error, STATUS_NO_MEMORY, "no memory for a device's launches");
}

void board_fini(struct board *board)
{
    for (int lane = 0; lane < LANE_COUNT; lane++)
        lane_fini(&board->lanes[lane]);
    list_for_each(struct share, share, &board->shares, link)
        free(share);
    plan_cache_fini(&board->plans);
    vault_fini(&board->vault);
}

/* The steps that are seen to end together share the measured time by their estimates. */
static void end_launches(struct board *board, struct lane_state *state, uint64_t ended)
{
    const enum lane lane = state->lane;
    const struct lane_span span = lane_end(state, ended, board->host->now_ns);
    const double stretch = (double)span.elapsed_ns / (double)span.cost_ns;
    board->stats.busy_ns += lane == LANE_COMPUTE ? span.elapsed_ns : 0;
    for (uint64_t number = span.first; number < ended; number++) {
        const struct manifest *manifest = lane_manifest(state, number);
        for (size_t i = 0; i < manifest->entry_count; i++) {
            const struct entry *entry = &manifest->entries[i];
            const double cost_ns = (double)entry->step.cost_ns, measured_ns = cost_ns * stretch;
            if (lane == LANE_COMPUTE)
                entry->run->job.session->tenant->stats.device_ns += (uint64_t)measured_ns;
            queue_correct(entry->run, lane, measured_ns - cost_ns);
            run_end_step(entry->run, lane, &entry->step);
        }
    }
}

enum status board_collect(struct board *board, struct error *error)
{
    const uint32_t hang_ms = board->host->settings.hang_ms;
    for (struct lane_state *state = board->lanes; state < board->lanes + LANE_COUNT; state++) {
        uint64_t ended;
        if (lane_count_in_flight(state) == 0)
            continue;
        if (board->device->ops->poll(board->device, state->lane, &ended, error))
            return error->status;
        if (ended > state->ended)
            end_launches(board, state, ended);
        else if (board->host->now_ns - state->start_ns > hang_ms * NS_PER_MS)
            return failure(error, STATUS_DEVICE_LOST, "a launch hung for %u ms", hang_ms);
    }
    return STATUS_OK;
}

void board_abandon(struct board *board)
{
    for (struct lane_state *state = board->lanes; state < board->lanes + LANE_COUNT; state++)
        if (lane_count_in_flight(state) > 0)
            end_launches(board, state, state->submitted);
}

uint64_t board_next_look_ns(const struct board *board)
{
    const uint64_t now_ns = board->host->now_ns;
    const bool wakes = board->device->wakes;
    uint64_t look_ns = NEVER;
    for (const struct lane_state *state = board->lanes; state < board->lanes + LANE_COUNT;
         state++) {
        if (lane_count_in_flight(state) == 0)
            continue;
        if (!wakes && now_ns - state->start_ns < POLL_LIMIT_NS)
            return 0;
        look_ns = now_ns + (wakes ? 100 : 1) * NS_PER_MS;
    }
    return look_ns;
}
