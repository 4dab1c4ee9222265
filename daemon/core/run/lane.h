/* The launches that one of a device's lanes has in flight. They are numbered from 0. */
#ifndef DAEMON_CORE_RUN_LANE_H
#define DAEMON_CORE_RUN_LANE_H

#include "daemon/core/run/manifest.h"

struct lane_state {
    struct device *device;
    enum lane lane;
    struct manifest *manifests; /* LANE_DEPTH of them, used in turn. */
    uint64_t submitted, ended;
    uint64_t stage_count; /* Of all launches so far, which is the number of the next stage. */
    uint64_t start_ns;    /* When the oldest in flight became that. */
};

/* The launches from `first` on that have just ended: their time, and their estimate. */
struct lane_span {
    uint64_t first;
    uint64_t elapsed_ns, cost_ns;
};

/* `arenas` is LANE_DEPTH of them. False when there is no memory. A zeroed lane may be finished. */
bool lane_init(struct lane_state *state, struct device *device, enum lane lane, char *arenas);
void lane_fini(struct lane_state *state);

static inline uint64_t lane_count_in_flight(const struct lane_state *state)
{
    return state->submitted - state->ended;
}

static inline struct manifest *lane_manifest(const struct lane_state *state, uint64_t number)
{
    return &state->manifests[number % LANE_DEPTH];
}

/* Gives the next manifest, empty; and then seals and sends it. A failure loses the device. */
struct manifest *lane_begin(struct lane_state *state);
enum status lane_submit(struct lane_state *state, enum launch_order order, uint64_t now_ns,
                        struct error *error);

/* The launches before `ended` have ended. Their manifests last until the next lane_begin. */
struct lane_span lane_end(struct lane_state *state, uint64_t ended, uint64_t now_ns);

#endif
