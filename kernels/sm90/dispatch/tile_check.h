#ifndef KERNELS_SM90_DISPATCH_TILE_CHECK_H
#define KERNELS_SM90_DISPATCH_TILE_CHECK_H

#include "kernels/common/dispatch/workspace.h"
#include "kernels/sm90/dispatch/tensor_map.h"

/* As kernels_check_tile_layout. */
enum status tile_check(struct workspace *workspace, struct map_encoder *encoder,
                       struct error *error);

#endif
