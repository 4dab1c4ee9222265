/* Which layouts of A and B a device can read, and how to repack the others. */
#ifndef KERNELS_LAYOUT_H
#define KERNELS_LAYOUT_H

#include "proto/matrix.h"

/* One axis has stride 1. The base, the other stride and the group stride are multiples of
 * `align_bytes`, not negative, and below 2^40 bytes, and lines do not overlap. Strides along an
 * axis of length 1 are given values that obey the rule. */
struct layout_rule {
    bool row_major, column_major; /* At least one. */
    int64_t align_bytes;          /* A power of two, at most 128. */
};

/* Whether the device can read `matrix` where it lies. If so, its unused strides are set to obey
 * the rule. */
bool layout_adopt(const struct layout_rule *rule, struct matrix *matrix);

/* The layout, with `data` NULL, that is cheapest to copy `matrix` into among those that obey the
 * rule. It needs layout_bytes at a multiple of LAYOUT_BASE_BYTES. */
struct matrix layout_repack(const struct layout_rule *rule, const struct matrix *matrix);
uint64_t layout_bytes(const struct matrix *repacked);

enum {
    LAYOUT_BASE_BYTES = 256
};

#endif
