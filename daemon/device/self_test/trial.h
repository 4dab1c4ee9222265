/* A scenario made real: its problems in the rig's arena, and the verdict on what a device made of
 * them.
 *
 * Rows of A and columns of B repeat, with periods that divide no tile. So a large product has few
 * different sums and its reference is cheap, while a misplaced row or column still shows. Scales
 * and quantised weights do not repeat.
 */
#ifndef DAEMON_DEVICE_SELF_TEST_TRIAL_H
#define DAEMON_DEVICE_SELF_TEST_TRIAL_H

#include "daemon/device/self_test/weight.h"

enum {
    TRIAL_ROW_PERIOD = 61,
    TRIAL_COL_PERIOD = 67
};

struct trial {
    struct scenario scenario;
    struct problem problems[SCENARIO_MOST_PROBLEMS];
    int problem_count;

    /* Of B, and of the gate. */
    int64_t b_offsets[2][SCENARIO_SIZES];
    struct weight weights[SCENARIO_MOST_PROBLEMS][2];
    int64_t plane_offsets[2][PLANE_COUNT][SCENARIO_SIZES];
    int64_t row_period;
};

/* Replaces the rig's arena. */
void trial_init(struct trial *trial, struct rig *rig, const struct scenario *scenario);

/* Uploads, multiplies and downloads. */
enum status trial_run(struct trial *trial, struct rig *rig, struct error *error);

/* The fault that the trial's sizes should cause. Where there is one, D is unspecified. */
struct ragged_fault trial_fault(const struct trial *trial);

/* Compares `after` with the reference, every byte of it, and spoils it. A mismatch is
 * STATUS_DEVICE_LOST, with the place and the pattern in the message. */
enum status trial_judge(const struct trial *trial, struct rig *rig, struct error *error);

#endif
