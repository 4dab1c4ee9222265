/* What a device asks of a problem: the layouts of A and B that it can read, with how to repack the
 * others, and the size of the slices in which it runs a long one. */
#ifndef KERNELS_LAYOUT_H
#define KERNELS_LAYOUT_H

#include "proto/problem/matrix.h"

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
    LAYOUT_BASE_BYTES = 256,
    CODES_ALIGN_BYTES = 16 /* A GPU wants a quantised weight's `data` in rows, and so aligned. */
};

/* The largest piece of a problem that runs in one go. */
struct slice_shape {
    int64_t rows, cols, depth;

    /* Only a ragged problem has these. It may have to be cut along its groups, and the shape is
     * then for one group. Its k is never split, so each of k adds `depth_ns` to a tile's time,
     * however idle the rest of the device is. */
    bool by_groups;
    float depth_ns;
};

#endif
