/* Lays tiled tasks out as kernels/sm90/kernel/table.h describes. */
#ifndef KERNELS_SM90_DISPATCH_ENTRIES_H
#define KERNELS_SM90_DISPATCH_ENTRIES_H

#include "kernels/common/dispatch/grid.h"
#include "kernels/sm90/dispatch/tensor_map.h"

size_t sm90_table_bytes(const struct task *tasks, int32_t count);

/* Writes the grid's tasks in the given order to `table`, which is aligned for tensor maps, and sets
 * the stages to suit them. Returns a cudaError_t. */
int sm90_table_write(struct map_encoder *encoder, const struct grid *grid,
                     const struct task *const *order, uint8_t *table, struct sm90_grid *parameters);

#endif
