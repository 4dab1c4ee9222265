/* What the host hands to an sm90 kernel.
 *
 * The kernel computes D transposed: B's columns are wgmma's fixed 64 rows, and A's rows are its
 * free dimension. So a tile is as tall as its rows need, from 16 to 256, and one kernel serves
 * single rows, ragged groups and large squares. */
#ifndef KERNELS_SM90_KERNEL_TABLE_H
#define KERNELS_SM90_KERNEL_TABLE_H

#include <stdalign.h>

#include "kernels/common/task.h"

enum {
    SM90_LINE_BYTES = 128, /* A stage holds this much of k for each row of A and column of B. */
    SM90_PANEL = 64,       /* A consumer's columns; also the side of a box that is not k-major. */
    SM90_PANEL_BYTES = SM90_PANEL * SM90_LINE_BYTES,
    SM90_BLOCK_COLS = 2 * SM90_PANEL,
    SM90_WIDE_COLS = 3 * SM90_PANEL, /* These blocks have a kernel of their own. */
    SM90_MAX_ROWS = 256,             /* Of one block. */
    SM90_MAX_CLUSTER = 4,
    SM90_MAX_STAGES = 16,
    SM90_MAP_BYTES = 128,
    SM90_ALIGN_BYTES = 16,     /* Of all that TMA addresses. */
    SM90_OFFSET_LOW_BITS = 20, /* A listed weight's offset is cut into two coordinates here. */
    SM90_INLINE_BYTES = 10496  /* Sixteen short problems. */
};

/* With a quantised B, a stage is its codes and then two lines of each row of A. With block scales,
 * it ends with a scale for each row. Either way the tallest tile leaves three stages or more. */
enum {
    SM90_CODED_DEPTH = 128,
    SM90_SPAN = 32, /* The least of k that shares a scale, but for NVFP4. */
    SM90_CODED_ROWS = 192,
    SM90_CODED_ROW_STEP = 32,
    SM90_SLIM_ROWS = SM90_CODED_ROW_STEP,
    SM90_SCALED_ROWS = 128,
    SM90_SCALES_BYTES = 1024,
    SM90_GATED_ROWS = 64 /* Of a box of a gated D. */
};

/* What follows a task's maps_offset, in steps of SM90_MAP_BYTES. It may end before the last. */
enum sm90_map {
    SM90_MAP_A,
    SM90_MAP_B,
    SM90_MAP_D,
    SM90_MAP_GATE,
    SM90_ANNEX
};

/* Codes, and how they lie. Those of a byte each come last. */
enum sm90_decoder {
    SM90_UINT4,
    SM90_MXFP4,
    SM90_NVFP4,
    SM90_GPTQ,
    SM90_AWQ,
    SM90_E4M3,
    SM90_E5M2,
    SM90_INT8,
    SM90_DECODER_COUNT
};

#define SM90_CODES_BYTES(decoder)                                                                  \
    (SM90_BLOCK_COLS * SM90_CODED_DEPTH / ((decoder) < SM90_E4M3 ? 2 : 1))

struct sm90_codes {
    uint8_t decoder;
    uint8_t group_shift; /* From a column of the weight to its group. */
    bool is_narrow;      /* Codes are scaled in A's type, and not in f32. */
};

/* How TMA loads one operand. */
struct sm90_boxes {
    uint16_t lines;  /* The rows of A, or the columns of B, in one box. */
    bool transposed; /* Not k-major. */
    bool flat;       /* Its map has two dimensions. */
};

struct sm90_task {
    alignas(16) struct task task;
    int32_t maps_offset; /* Where in the table its tensor maps are. */
    struct sm90_boxes a_boxes, b_boxes;
    uint16_t block_rows; /* Each block's share of a tile, from the top. */
    uint8_t store_rows; /* Of a box of D. With 0, D is stored from registers, with the same bits. */
    bool plain;         /* The epilogue is only the rounding of f32, or nothing. */
    struct sm90_codes codes[2]; /* B's, and the gate's. */
};

/* The blocks that compute one tile: 2^across side by side, which share their loads of A, and 2^down
 * one below the other, which share their loads of B. Ranks run across, then down. */
struct sm90_cluster {
    int32_t across, down;
    int32_t block_cols; /* One to three panels. */

    /* For a quantised B and few rows, where decoding is all the work. Such blocks have kernels of
     * their own, and two fit a multiprocessor, which gives it enough warps to keep busy. */
    bool is_slim;
};

#define SM90_CONSUMERS(block_cols) ((block_cols) == SM90_WIDE_COLS ? 3 : 2)

/* The ring of stages, then the docks. */
#define SM90_BUFFER_BYTES(is_slim) ((is_slim) ? 110 << 10 : 224 << 10)

/* Each consumer's. */
#define SM90_DOCK_BYTES(is_small) ((is_small) ? 8 << 10 : 16 << 10)

/* That leaves room for one more stage: of 208 rows in a wide block, and of 128 with a quantised B
 * or block scales. */
static inline bool sm90_has_small_docks(enum arithmetic arithmetic, struct sm90_cluster cluster)
{
    return cluster.block_cols == SM90_WIDE_COLS || cluster.is_slim ||
           (arithmetic_has_annex(arithmetic) && !arithmetic_is_gated(arithmetic));
}

/* A table is `task_count` tasks and then their maps and annexes. A small one travels with the grid.
 * With a large one, the grid carries each task's first_tile instead, close together for the search.
 */
struct sm90_grid {
    const uint8_t *table; /* Device memory, or NULL for `inline_table`. */
    struct tickets *tickets;
    int32_t task_count, tile_count;
    int32_t stages, stage_bytes;
    struct sm90_cluster cluster;
    int32_t a_offset; /* Where A's rows start within a stage, after B. */

    /* It has only tasks of f16 or bf16 that are `plain` and have no sieve. Such grids have kernels
     * with no code for an epilogue, which wait less for their instructions. */
    bool is_lean;
    alignas(64) uint8_t inline_table[SM90_INLINE_BYTES];
};

#endif
