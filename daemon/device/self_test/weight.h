/* A trial's quantised B. Each code, scale and zero point follows from its place, so the reference
 * knows every value without reading a plane. */
#ifndef DAEMON_DEVICE_SELF_TEST_WEIGHT_H
#define DAEMON_DEVICE_SELF_TEST_WEIGHT_H

#include "daemon/device/self_test/rig.h"
#include "daemon/device/self_test/scenario.h"

struct weight {
    struct coding coding;
    const struct quantizing *quantizing;
    enum element type;
    uint64_t seed;
    bool is_noisy;
    int64_t row, row_step, col; /* B's window. */
    int64_t group_count;
};

/* Puts it in the arena, and makes it the problem's B, which has its type and shape already. */
void weight_init(struct weight *weight, struct rig *rig, const struct scenario *scenario,
                 uint64_t seed, struct problem *problem);

/* Makes each plane a list of its experts, of which there are at most SCENARIO_SIZES. */
void weight_list(struct weight *weight, int64_t offsets[PLANE_COUNT][SCENARIO_SIZES]);

/* Of B, as it is multiplied. */
double weight_value(const struct weight *weight, int64_t group, int64_t k, int64_t col);

#endif
