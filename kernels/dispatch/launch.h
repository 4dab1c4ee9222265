/* One launch of a product kernel, with the helpers round it:
 *
 *   upload the table, if it is large -> scan ragged sizes -> multiply -> reduce split sums
 *
 * Problems are added until one does not fit. Functions that return int return a cudaError_t. */
#ifndef KERNELS_DISPATCH_LAUNCH_H
#define KERNELS_DISPATCH_LAUNCH_H

#include "kernels/dispatch/tensor_map.h"
#include "kernels/dispatch/workspace.h"
#include "kernels/sm90/tiling.h"

struct launch {
    struct workspace *workspace;
    int32_t task_count, reduction_count, segment_count;
    uint64_t scratch_bytes;
    int64_t most_tiles; /* With the smallest tile. */
    const struct problem *problems[LAUNCH_TASKS];
    struct task tasks[LAUNCH_TASKS];
    struct task reductions[LAUNCH_TASKS];
};

void launch_clear(struct launch *launch);

/* False, with nothing added, if there is no room. `problem` must last until the launch starts. */
bool launch_add(struct launch *launch, const struct problem *problem);

int launch_portable(struct launch *launch, int variant);
int launch_sm90(struct launch *launch, const struct gpu_model *gpu, struct map_encoder *encoder,
                enum sm90_input input, struct sm90_tiling tiling);

#endif
