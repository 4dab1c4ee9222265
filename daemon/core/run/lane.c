#include "daemon/core/run/lane.h"

#include <stdlib.h>

#include "daemon/core/run/seal.h"

bool lane_init(struct lane_state *state, struct device *device, enum lane lane, char *arenas)
{
    *state = (struct lane_state){
        .device = device, .lane = lane, .manifests = calloc(LANE_DEPTH, sizeof(struct manifest))};
    for (size_t i = 0; i < LANE_DEPTH && state->manifests; i++) {
        state->manifests[i].lane = lane;
        state->manifests[i].arena = lane == LANE_COMPUTE ? arenas + i * ARENA_BYTES : NULL;
    }
    return state->manifests != NULL;
}

void lane_fini(struct lane_state *state)
{
    free(state->manifests);
}

struct manifest *lane_begin(struct lane_state *state)
{
    struct manifest *manifest = lane_manifest(state, state->submitted);
    manifest_begin(manifest, state->stage_count);
    return manifest;
}

enum status lane_submit(struct lane_state *state, enum launch_order order, uint64_t now_ns,
                        struct error *error)
{
    if (lane_count_in_flight(state) == 0)
        state->start_ns = now_ns;
    struct manifest *manifest = lane_manifest(state, state->submitted++);
    state->stage_count += manifest->stage_count;
    return state->device->ops->submit(state->device, state->lane, seal_manifest(manifest, order),
                                      error);
}

struct lane_span lane_end(struct lane_state *state, uint64_t ended, uint64_t now_ns)
{
    struct lane_span span = {state->ended, now_ns - state->start_ns, 0};
    while (state->ended < ended)
        span.cost_ns += lane_manifest(state, state->ended++)->cost_ns;
    state->start_ns = now_ns;
    return span;
}
