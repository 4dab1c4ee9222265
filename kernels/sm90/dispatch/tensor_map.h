/* The tensor maps of an sm90 task. Their lines are swizzled, unless they are longer than 128 bytes.
 */
#ifndef KERNELS_SM90_DISPATCH_TENSOR_MAP_H
#define KERNELS_SM90_DISPATCH_TENSOR_MAP_H

#include "kernels/common/annex.h"
#include "kernels/sm90/kernel/table.h"

/* The driver's function, found at run time so that the program starts without a driver, and the
 * maps that it has made lately. */
struct map_encoder;

/* This and the others return a cudaError_t. */
int map_encoder_create(struct map_encoder **encoder);
void map_encoder_destroy(struct map_encoder *encoder);

int map_a(struct map_encoder *encoder, const struct sm90_task *entry, void *map);
int map_b(struct map_encoder *encoder, const struct sm90_task *entry, void *map);
int map_codes(struct map_encoder *encoder, const struct sm90_task *entry,
              const struct annex_coding *coding, void *map);
int map_d(struct map_encoder *encoder, const struct sm90_task *entry, void *map);

#endif
