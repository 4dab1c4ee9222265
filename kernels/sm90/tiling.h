/* Which problems the sm90 kernels take, and how they cut them into tiles. Plain C. */
#ifndef KERNELS_SM90_TILING_H
#define KERNELS_SM90_TILING_H

#include "kernels/plan.h"
#include "kernels/sm90/table.h"

/* There is one kernel for each. */
enum sm90_input {
    SM90_BF16,
    SM90_F16,
    SM90_FP8,
    SM90_INT8,
    SM90_TF32,
    SM90_INPUT_COUNT
};

enum {
    SM90_NARROW_SHAPE_COUNT = 7,
    SM90_SHAPE_COUNT = 9,
    SM90_WIDE_INPUT_COUNT = SM90_F16 + 1
};

/* The shapes of cluster that a tile can take. The wide ones come last, and are only for the
 * first SM90_WIDE_INPUT_COUNT inputs. */
extern const struct sm90_cluster sm90_shapes[SM90_SHAPE_COUNT];

/* One choice serves a whole launch. */
struct sm90_tiling {
    int shape;
    int32_t max_rows; /* Of one block. */
};

/* SM90_INPUT_COUNT for a problem that is left to the portable kernels. */
enum sm90_input sm90_input_of(const struct problem *problem);

struct layout_rule sm90_layout(const struct problem *problem, enum operand operand);

/* How many tiles are computed at once. */
int32_t sm90_workers(const struct gpu_model *gpu, int shape);

/* The tiling that the cost model expects to end first. */
struct sm90_tiling sm90_choose(const struct gpu_model *gpu, const struct task *tasks,
                               int32_t count);

/* As task_tile. */
void sm90_tile(struct sm90_tiling tiling, struct task *task);

#endif
