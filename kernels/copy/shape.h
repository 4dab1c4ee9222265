/* A copy without its addresses, cut into chunks of which a block moves one at a time. */
#ifndef KERNELS_COPY_SHAPE_H
#define KERNELS_COPY_SHAPE_H

#include "proto/problem/problem.h"

enum {
    COPY_THREADS = 128,
    COPY_SLOTS_PER_THREAD = 4,
    COPY_CHUNK_SLOTS = COPY_THREADS * COPY_SLOTS_PER_THREAD,
    COPY_VECTOR_BYTES = 16
};

/* The side of a transposed tile, for elements of `size` bytes. */
#define COPY_TILE_SIDE(size) ((size) <= 2 ? 64 : 32)

enum copy_method {
    COPY_LINES,    /* Rows are contiguous on both sides. A slot is an aligned vector of `to`. */
    COPY_TILES,    /* The sides run along different axes. A chunk is a tile, and so is a slot. */
    COPY_ELEMENTS, /* Anything else. A slot is an element. */
};

struct copy_strides {
    int64_t group_bytes, row_bytes, col_bytes;
};

/* It has no padding, so two compare with memcmp. */
struct copy_shape {
    struct copy_strides to, from;
    int64_t cols; /* For COPY_LINES, in bytes. */
    uint32_t rows, row_slots;
    uint32_t group_chunks, chunks;
    uint32_t method;
    uint16_t element_bytes;
    uint16_t align_bytes; /* Of every element, or for COPY_TILES every line, on both sides. */
};

/* `copy` is not empty. */
struct copy_shape copy_shape_plan(const struct copy *copy);

#endif
