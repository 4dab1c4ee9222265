/* The formats of quantised weights, as checkpoints store them. A weight has N rows of K values, and
 * is stored in a few tensors, its planes. */
#ifndef PROTO_PROBLEM_FORMAT_H
#define PROTO_PROBLEM_FORMAT_H

#include <stdint.h>

#include "proto/problem/element.h"

/* A row is X(NAME, field). The field has the same name in gemmd_quantized and on the wire. */
#define PLANES(X)                                                                                  \
    X(DATA, data)                                                                                  \
    X(SCALES, scales)                                                                              \
    X(ZEROS, zeros)                                                                                \
    X(G_IDX, g_idx)                                                                                \
    X(GLOBAL_SCALE, global_scale)                                                                  \
    X(GLOBAL_DIVISOR, global_divisor)

enum plane {
#define X(NAME, field) PLANE_##NAME,
    PLANES(X)
#undef X
    PLANE_COUNT
};

const char *plane_name(enum plane plane);

/* The numbers are those of gemmd.proto and gemmd.h. */
enum format {
    FORMAT_NONE,
    FORMAT_FP8,
    FORMAT_INT8,
    FORMAT_MXFP4,
    FORMAT_NVFP4,
    FORMAT_INT4,
    FORMAT_GPTQ,
    FORMAT_GPTQ_V2,
    FORMAT_AWQ,
    FORMAT_COUNT
};

/* What a code stands for. A kernel needs one decoder for each; all else is a matter of layout. */
enum codes {
    CODES_BYTE, /* Its own value, in the type of `data`. */
    CODES_E2M1,
    CODES_UINT4 /* Its value less a zero point, which is 8 where none is stored. */
};

/* Codes of 4 bits fill each element of `data` from its low bits up. So do zero points, along N. */
struct format_traits {
    const char *name;
    enum codes codes;
    int packed_rows, packed_cols; /* How many codes an element of `data` has, along N and K. */
    bool is_transposed;           /* Data, scales and zeros have K as their first axis. */
    bool is_shuffled;             /* A word holds its codes in the order 0, 2, 4, 6, 1, 3, 5, 7. */
    bool needs_zeros;
    int zero_offset; /* What is added to a stored zero point. */

    int block_rows, block_cols; /* The values that share a scale; 0 where the weight says. */

    /* A bit for each type that a plane may have, or 0 if the format has no such plane. */
    uint32_t types[PLANE_COUNT];
};

/* NULL for a number that names none. */
const struct format_traits *format_traits(int64_t format);

#endif
