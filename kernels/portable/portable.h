/* The portable kernels, as the planner and the dispatcher call them. They take f32 and f64 on every
 * GPU, and everything where there is no sm90. */
#ifndef KERNELS_PORTABLE_PORTABLE_H
#define KERNELS_PORTABLE_PORTABLE_H

#include "kernels/plan.h"
#include "kernels/task.h"

struct CUstream_st;

struct portable_variant {
    const char *name;
    int32_t tile_rows, tile_cols; /* tile_rows is a multiple of TILE_ROW_STEP. */
};

/* Planning, in plain C. */
int portable_variant_count(void);
const struct portable_variant *portable_variant(int variant);
bool portable_takes(int variant, const struct problem *problem);
int portable_choose(const struct gpu_model *gpu, const struct problem *problem);
struct layout_rule portable_layout(const struct problem *problem, enum operand operand);

/* These two return a cudaError_t. portable_load readies every variant on the current device. The
 * table's tasks are in device memory, with the variant's tile shape. */
int portable_load(void);
int portable_launch(int variant, const struct task_table *table, struct CUstream_st *stream);

#endif
