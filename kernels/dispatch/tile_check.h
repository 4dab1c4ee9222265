#ifndef KERNELS_DISPATCH_TILE_CHECK_H
#define KERNELS_DISPATCH_TILE_CHECK_H

#include "kernels/dispatch/tensor_map.h"
#include "kernels/dispatch/workspace.h"

/* As kernels_check_tile_layout. */
enum status tile_check(struct workspace *workspace, struct map_encoder *encoder,
                       struct error *error);

#endif
