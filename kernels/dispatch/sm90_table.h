/* Lays tiled tasks out as kernels/sm90/table.h describes. */
#ifndef KERNELS_DISPATCH_SM90_TABLE_H
#define KERNELS_DISPATCH_SM90_TABLE_H

#include "kernels/dispatch/tensor_map.h"

size_t sm90_table_bytes(const struct task *tasks, int32_t count);

/* Writes launch->task_count tasks to `table`, which is aligned for tensor maps, and sets the
 * launch's stages to suit them. Returns a cudaError_t. */
int sm90_table_write(struct map_encoder *encoder, const struct task *const *tasks, uint8_t *table,
                     struct sm90_launch *launch);

#endif
