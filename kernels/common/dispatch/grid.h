/* One grid of a product kernel, with the helpers round it:
 *
 *   upload the table, if it is large -> scan ragged sizes -> multiply -> reduce split sums
 *
 * Problems are added until one does not fit. Functions that return int return a cudaError_t. */
#ifndef KERNELS_COMMON_DISPATCH_GRID_H
#define KERNELS_COMMON_DISPATCH_GRID_H

#include "kernels/common/annex.h"
#include "kernels/common/dispatch/workspace.h"

struct grid {
    struct workspace *workspace;
    int32_t task_count, reduction_count, stretch_count;
    uint64_t scratch_bytes;
    int64_t most_tiles; /* With the smallest tile. */
    const struct problem *problems[GRID_TASKS];
    struct task tasks[GRID_TASKS];
    struct task reductions[GRID_TASKS];
    struct annex annexes[GRID_TASKS]; /* Of the tasks that have one. */
};

void grid_clear(struct grid *grid);

/* False, with nothing added, if there is no room. `problem` must last until the grid starts. */
bool grid_add(struct grid *grid, const struct problem *problem);

/* A family calls the rest in this order, once it has tiled the tasks. */

/* A table starts with the offsets of listed weights, to which their tasks and annexes then point.
 */
size_t grid_offsets_bytes(const struct grid *grid);
void grid_write_offsets(struct grid *grid, const struct table *table);

/* Lists the tasks with roughly the longest tiles first, so that short ones fill in at the end, and
 * numbers their tiles. Returns how many tiles there are. */
int32_t grid_order(struct grid *grid, const struct task **order);

/* Enqueue what comes before the product kernel, and what comes after. `table` may be NULL. */
int grid_lead_in(const struct grid *grid, const struct table *table, size_t table_bytes);
int grid_lead_out(const struct grid *grid, struct table *table);

#endif
