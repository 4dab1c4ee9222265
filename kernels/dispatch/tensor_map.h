/* The tensor maps of an sm90 task. All have four dimensions and the 128-byte swizzle. */
#ifndef KERNELS_DISPATCH_TENSOR_MAP_H
#define KERNELS_DISPATCH_TENSOR_MAP_H

#include <cuda.h>
#include <cudaTypedefs.h>

#include "kernels/sm90/table.h"

/* The driver's function, found at run time so that the program starts without a driver. */
typedef PFN_cuTensorMapEncodeTiled_v12000 map_encoder;

/* This and the others return a cudaError_t. `map` is aligned to 64 bytes. */
int map_encoder_find(map_encoder *encode);

int map_a(map_encoder encode, const struct sm90_task *entry, void *map);
int map_b(map_encoder encode, const struct sm90_task *entry, void *map);
int map_d(map_encoder encode, const struct sm90_task *entry, void *map);

#endif
