/* Starts the portable kernels: each arithmetic has one with a large tile and one with a small.
 * Each function returns a cudaError_t. */
#ifndef KERNELS_PORTABLE_KERNEL_START_H
#define KERNELS_PORTABLE_KERNEL_START_H

#include "kernels/common/annex.h"
#include "kernels/common/task.h"

struct CUstream_st;

enum portable_shape {
    PORTABLE_LARGE,
    PORTABLE_SMALL,
    PORTABLE_SHAPE_COUNT
};

enum {
    PORTABLE_LARGE_ROWS = 128,
    PORTABLE_LARGE_COLS = 128,
    PORTABLE_SMALL_ROWS = 32,
    PORTABLE_SMALL_COLS = 64
};

static const struct portable_tile {
    int32_t rows, cols;
} portable_tiles[PORTABLE_SHAPE_COUNT] = {{PORTABLE_LARGE_ROWS, PORTABLE_LARGE_COLS},
                                          {PORTABLE_SMALL_ROWS, PORTABLE_SMALL_COLS}};

struct portable_grid {
    struct task_table table;
    const struct annex *annexes; /* One for each task, if the arithmetic has them. */
    bool has_sieve;              /* In any task. */
};

/* Readies every kernel on the current device. */
int portable_load(void);

/* The tasks and annexes are in device memory. The tasks have the shape's tile. */
int portable_start(enum arithmetic arithmetic, enum portable_shape shape,
                   const struct portable_grid *grid, struct CUstream_st *stream);

#endif
