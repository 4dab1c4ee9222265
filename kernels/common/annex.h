/* What a kernel needs beside its task, for a quantised B, block scales or a gate. Other tasks have
 * no annex, which keeps their tables short. */
#ifndef KERNELS_COMMON_ANNEX_H
#define KERNELS_COMMON_ANNEX_H

#include "kernels/common/task.h"

/* A matrix for each of the task's groups, absent when `data` is NULL. All distances are bytes. */
struct annex_plane {
    const char *data;
    const int64_t *offsets; /* Device memory. Where not NULL, it stands in for group_stride. */
    int64_t group_stride, row_stride, col_stride;
    enum element type;
};

/* As proto/problem/coding.h has it, with N as the first axis of every plane. The data is in
 * rows as it is stored, and aligned to CODES_ALIGN_BYTES. */
struct annex_coding {
    struct annex_plane planes[PLANE_COUNT];
    struct coding_fault *fault;
    int32_t row, row_step, col; /* B's window in the weight. */
    int32_t block_rows, block_cols, group_count;
    uint8_t codes, zero_offset;
    bool packs_rows, is_shuffled, has_k_first; /* Of the format. */
    bool is_transposed;                        /* Of B. */
};

struct annex_scales {
    struct annex_plane a, b;
};

/* The gate's B and bias. Those of its fields that a task has mean the same. */
struct annex_gate {
    struct task_view b, bias;
    const int64_t *b_offsets;
    const int32_t *a_rows;
    float limit, offset;
    struct annex_coding coding;
};

struct annex {
    union {
        struct annex_coding coding;
        struct annex_scales scales;
    };
    struct annex_gate gate;
};

/* For a problem that has A and B, and an arithmetic with an annex. No offsets are set yet. */
void annex_init(struct annex *annex, const struct problem *problem);

#endif
