/* A problem as a kernel sees it. Plain C, shared by the host and every kernel family. */
#ifndef KERNELS_COMMON_TASK_H
#define KERNELS_COMMON_TASK_H

#include "kernels/common/arithmetic.h"

/* A matrix whose type and shape its task holds. It is absent when `data` is NULL. */
struct task_view {
    void *data;
    int64_t group_stride, row_stride, col_stride;
};

/* One group of a ragged task, as the scan kernel found it. Bad sizes have been made 0.
 *
 * Ragged K has one stretch for each group, longest first. Ragged M has them in order, and then one
 * more, with `group` equal to the number of groups, for the rows that no group took. */
struct stretch {
    int32_t group;
    int32_t start, size; /* Along the ragged dimension. */
    int32_t strips_end;  /* Ragged M: the rows of tiles in this stretch and those before it. */
};

/* The fields that problem.h also has mean the same here.
 *
 * A dense task has several groups when k is split: group g sums the g-th `split_depth` of k into
 * group g of D, which is then scratch of the sum's type. */
struct task {
    struct task_view a, b;
#define X(NAME, field, ...) struct task_view field;
    EPILOGUE_OPERANDS(X)
#undef X
    struct task_view carry, d;
    double alpha, beta;
    const struct stretch *stretches; /* Device memory. */
    const int64_t *b_offsets;        /* Device memory, or NULL. */
    struct sieve sieve;
    int32_t m, n, k; /* k is 0 when A and B are absent. */
    int32_t groups, split_depth;
    int32_t tile_rows, tile_cols; /* tile_rows is a multiple of TILE_ROW_STEP. */
    int32_t strips, across; /* The tiles down and across one group. Ragged M has no `strips`. */
    int32_t band_strips;    /* The most rows of tiles that cross the columns together. */
    int32_t first_tile;     /* The grid's number for this task's tile 0. */
    uint8_t a_type, b_type, d_type, bias_type; /* enum element */
    uint8_t activation, ragged, arithmetic;
};

/* The work of one grid. For ragged M, `tile_count` is an upper bound. */
struct task_table {
    const struct task *tasks;
    int32_t task_count, tile_count;
};

/* The counters of a kernel whose blocks draw their tiles. Zero between grids. */
struct tickets {
    uint32_t drawn, finished;
};

enum {
    TILE_ROW_STEP = 16,
    TILE_LEAST_COLS = 64,
    MAX_SPLITS = 256,
    SPLIT_DEPTH_STEP = 128 /* split_depth is a multiple of it, unless it is all of k. */
};

/* Describes `problem` unsplit. The tiling, `stretches` and `b_offsets` are left zero. */
void task_init(struct task *task, const struct problem *problem);

/* Cuts the task into tiles of at most this size. A band is about `band_rows` tall. */
void task_tile(struct task *task, int32_t tile_rows, int32_t tile_cols, int32_t band_rows);

/* How many sums each element of `problem` is made of: 1 unless its k is split. */
int32_t task_splits(const struct problem *problem);

/* The scratch that task_split needs: a multiple of 256 bytes, and 0 for one split. */
uint64_t task_split_bytes(const struct problem *problem);

/* Makes `task` write the raw sum of each split to `scratch`. `reduction` is to finish it: its A is
 * those sums, one group for each `split_depth` of k. */
void task_split(struct task *task, const struct problem *problem, void *scratch,
                struct task *reduction);

#endif
